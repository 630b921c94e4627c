//! What transactions pay.

use quorate_actors::{Rejection, Routing, Transaction};
use quorate_core::{PublicKey, Signature};
use quorate_state::{Draft, KeyHash};

use super::StakingRules;
use super::staker::Staker;
use super::store::{Books, Key};
use crate::execution::{Unreadable, Writer};
use crate::lanes::Router;
use crate::outline::Outline;
use crate::stored::Source;
use crate::{Account, Catalog, CatalogError, Failure, UNIVERSAL};

/// The highest price of a TEU. It keeps a transaction's whole fee within 64 bits.
pub const MAX_FEE: u64 = u32::MAX as u64;

/// Where a restricted dataspace's fees go, within that dataspace, since a reward would show them
/// to everyone. It is no valid key, so nobody can sign for it.
pub const BURN_ACCOUNT: PublicKey = PublicKey([0; 32]);

/// What one transaction owed, and what was taken.
#[derive(Clone, Copy, Default)]
pub(crate) struct Charge {
    pub paid: u64,
    due: u64,
}

impl Charge {
    pub(super) fn shortfall(self) -> u64 {
        self.due - self.paid
    }

    /// A signer that can't pay loses what it has, and its transaction does not run.
    pub fn failure(self) -> Option<Failure> {
        (self.paid < self.due).then_some(Failure::UnpaidFee { balance: self.paid, fee: self.due })
    }
}

/// Checks the price of a TEU, on a chain with these `rules` or none.
pub(crate) fn check_fee(rules: Option<&StakingRules>, fee: u64) -> Result<(), Rejection> {
    Err(Rejection::BadFee(match rules {
        None if fee > 0 => {
            format!("the fee is {fee}, and a permissioned chain takes none; make it 0")
        }
        Some(&StakingRules { min_fee, .. }) if !(min_fee..=MAX_FEE).contains(&fee) => {
            format!("the fee is {fee} for each TEU; this chain takes from {min_fee} to {MAX_FEE}")
        }
        _ => return Ok(()),
    }))
}

/// Bonds and rewards are public, and would show the balances that they come from and go to.
pub(crate) fn check_public(catalog: &Catalog) -> Result<(), CatalogError> {
    let cause = "under stake the dataspace universal has no restricted lane, since bonds and \
                 rewards are public; bind the lane to a dataspace of its own";
    match catalog.dataspace_is_restricted(UNIVERSAL) {
        true => Err(CatalogError(cause.into())),
        false => Ok(()),
    }
}

/// Takes a transaction's fee from its signer. The second result is the part for the proposer.
pub(super) fn charge(
    draft: &mut Draft<'_>,
    router: &Router,
    transaction: &Transaction,
) -> Result<(Charge, u64), Unreadable> {
    let bytes = &transaction.bytes;
    let outline = Outline::of(bytes).ok().filter(|outline| outline.pays());
    let (Some(Outline { signer, target, .. }), Ok(route), Some(signature)) =
        (outline, router.route(bytes), bytes.last_chunk())
    else {
        return Ok((Charge::default(), 0));
    };
    let (home, due) = (target.dataspace, target.fee.saturating_mul(route.teu.into()));
    let mut state = Writer { draft, catalog: &router.catalog, signature: &Signature(*signature) };
    let balance_of = |state: &mut Writer<'_, '_>, id| {
        let key = KeyHash::of(&Account::state_key(home, id));
        let account = Account::decode(state.draft.get(&key)?)?;
        Ok::<_, Unreadable>((key, account.map_or(0, |account| account.balance)))
    };
    let (key, balance) = balance_of(&mut state, &signer)?;
    let charge = Charge { paid: due.min(balance), due };
    if charge.paid == 0 {
        return Ok((charge, 0));
    }
    state.set(home, key, Account { balance: balance - charge.paid }.encode())?;
    if !router.catalog.dataspace_is_restricted(home) {
        return Ok((charge, charge.paid));
    }
    let (key, burnt) = balance_of(&mut state, &BURN_ACCOUNT)?;
    state.set(home, key, Account { balance: burnt + charge.paid }.encode())?;
    Ok((charge, 0))
}

impl Books<'_, '_> {
    /// Takes the rest of a `charge` from the stake of `signer`, if that is enough: from what it has
    /// unbonded, and then from its bond. It gives the bond's part.
    ///
    /// The amount is burnt. As a reward, it would let a proposer move its stake out of a slash's way.
    pub(super) fn charge_stake(
        &mut self,
        signer: PublicKey,
        charge: &mut Charge,
    ) -> Result<u64, Unreadable> {
        let mut staker: Staker = self.draft.load(Key::Staker(signer))?;
        let mut due = charge.shortfall();
        if staker.locked() < due {
            return Ok(0);
        }
        self.head.burnt += due;
        charge.paid += due;
        for part in &mut staker.unbonding {
            let taken = due.min(part.amount);
            part.amount -= taken;
            self.head.unbonding -= taken;
            due -= taken;
        }
        staker.unbonding.retain(|part| part.amount > 0);
        staker.bonded -= due;
        self.head.bonded -= due;
        self.store(signer, &staker)?;
        Ok(due)
    }
}
