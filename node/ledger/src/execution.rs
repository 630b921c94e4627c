//! The ledger's rules: what each instruction does to the state.

use quorate_actors::{DataspaceId, Fatal};
use quorate_core::codec::CodecError;
use quorate_core::{Domain, Header, PublicKey, Signature};
use quorate_state::{Cause, Draft, KeyHash, Reader, StateError, Value};

use crate::hooks::fatal;
use crate::layout::{SALT_BYTES, Slot};
use crate::staking::StakingRun;
use crate::stored::to_value;
use crate::{
    Account, Catalog, Entry, Failure, Instruction, LedgerReceipt, LedgerTransaction, Settlement,
    StakeFailure,
};

const SALT: Domain = Domain::new("quorate ledger salt 1");

/// The state could not be read, so this node can't tell what the transaction does.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Value(#[from] CodecError),
}

impl Unreadable {
    /// The error that stops the node, which names the folder of `state`.
    pub fn fatal(self, state: &Reader) -> Fatal {
        fatal(match self {
            Self::State(error) => error,
            Self::Value(error) => {
                state.error(Cause::Damaged(format!("a value of the ledger: {error}")))
            }
        })
    }
}

/// The inner error fails the transaction, and the outer one stops the node.
pub(crate) type Verdict<T> = Result<Result<T, Failure>, Unreadable>;

/// The draft, as one transaction writes to it.
pub(crate) struct Writer<'a, 'b> {
    pub draft: &'a mut Draft<'b>,
    pub catalog: &'a Catalog,
    pub signature: &'a Signature,
}

impl Writer<'_, '_> {
    /// A proof for any key shows hashes of others, against which a balance or a short value could
    /// be guessed. So a restricted value is salted, from the signature, which no route shows, and
    /// from the value before, so that an outsider's gift does not reset the salt to one they know.
    pub fn set(
        &mut self,
        dataspace: DataspaceId,
        key: KeyHash,
        mut value: Value,
    ) -> Result<(), StateError> {
        if self.catalog.dataspace_is_restricted(dataspace) {
            let before = self.draft.get(&key)?;
            let salt = SALT.hash(&(key, self.signature, before.as_deref()));
            value = [&value, &salt.0[..SALT_BYTES]].concat().as_slice().into();
        }
        self.draft.set(key, Some(value));
        Ok(())
    }
}

/// Runs a transaction that is no proposal. One that fails leaves the draft as it was at its last
/// checkpoint.
pub(crate) fn run(
    draft: &mut Draft<'_>,
    catalog: &Catalog,
    header: &Header,
    mut staking: Option<&mut StakingRun<'_>>,
    transaction: &LedgerTransaction,
) -> Result<LedgerReceipt, Unreadable> {
    let state = &mut Writer { draft, catalog, signature: &transaction.signature };
    let (signer, home) = (&transaction.signer, transaction.target.dataspace);
    let signer_key = KeyHash::of(&Account::state_key(home, signer));
    let Some(mut account) = Account::decode(state.draft.get(&signer_key)?)? else {
        return Ok(LedgerReceipt::Failed { instruction: 0, reason: Failure::UnknownSigner });
    };
    let opening = account;
    let (mut versions, mut settlements) = (Vec::new(), Vec::new());
    for (position, instruction) in (0..).zip(&transaction.instructions) {
        let verdict = match *instruction {
            Instruction::Transfer { to, amount } => {
                transfer(state, &signer_key, &mut account, (home, &to), amount)?
            }
            Instruction::Settle { dataspace, to, amount } => {
                settlements.extend((dataspace != home).then_some(Settlement {
                    instruction: position,
                    source: home,
                    from: *signer,
                    destination: dataspace,
                    to,
                    amount,
                }));
                transfer(state, &signer_key, &mut account, (dataspace, &to), amount)?
            }
            Instruction::Put { ref key, ref value, if_version } => {
                write(state, signer, (home, key), Some(value), if_version)?
                    .map(|new| versions.push(new))
            }
            Instruction::Delete { ref key, if_version } => {
                write(state, signer, (home, key), None, if_version)?.map(drop)
            }
            Instruction::Stake(ref step) => match &mut staking {
                Some(staking) => staking.step(state.draft, (*signer, &mut account), step)?,
                None => Err(Failure::Stake(StakeFailure::NoStaking)),
            },
            Instruction::Name(ref event) => crate::names::apply(state.draft, header, event)?,
            Instruction::Govern(_) | Instruction::Report(_) | Instruction::Readmit { .. } => {
                Err(Failure::InvalidChange)
            }
        };
        if let Err(reason) = verdict {
            state.draft.roll_back();
            return Ok(LedgerReceipt::Failed { instruction: position, reason });
        }
    }
    if account != opening {
        state.set(home, signer_key, account.encode())?;
    }
    Ok(match settlements.is_empty() {
        true => LedgerReceipt::Succeeded { versions },
        false => LedgerReceipt::Settled { versions, settlements },
    })
}

fn transfer(
    state: &mut Writer<'_, '_>,
    from_key: &KeyHash,
    from: &mut Account,
    (dataspace, to): (DataspaceId, &PublicKey),
    amount: u64,
) -> Verdict<()> {
    let Some(left) = from.balance.checked_sub(amount) else {
        return Ok(Err(Failure::InsufficientFunds { balance: from.balance, amount }));
    };
    let key = KeyHash::of(&Account::state_key(dataspace, to));
    if key == *from_key {
        return Ok(Ok(()));
    }
    let held = Account::decode(state.draft.get(&key)?)?.map_or(0, |account| account.balance);
    let Some(balance) = held.checked_add(amount) else { return Ok(Err(Failure::Overflow)) };
    from.balance = left;
    state.set(dataspace, key, Account { balance }.encode())?;
    Ok(Ok(()))
}

/// Puts `value`, or deletes the key if there is none. Returns the key's count of puts.
fn write(
    state: &mut Writer<'_, '_>,
    signer: &PublicKey,
    (dataspace, key): (DataspaceId, &str),
    value: Option<&[u8]>,
    if_version: Option<u64>,
) -> Verdict<u64> {
    let key = KeyHash::of(&Entry::state_key(dataspace, key));
    let stored = state.draft.get(&key)?;
    let slot = Slot::decode(stored.as_deref())?;
    let next = next_slot(&slot, signer, value, if_version);
    if let Ok(slot) = &next {
        state.set(dataspace, key, to_value(slot))?;
    }
    Ok(next.map(|slot| slot.puts))
}

fn next_slot<'a>(
    slot: &Slot<'_>,
    signer: &PublicKey,
    value: Option<&'a [u8]>,
    if_version: Option<u64>,
) -> Result<Slot<'a>, Failure> {
    let found = match slot.live {
        Some((owner, _)) if owner != *signer => return Err(Failure::NotOwner { owner }),
        Some(_) => slot.puts,
        None => 0,
    };
    match (if_version, value) {
        (Some(expected), _) if expected != found => {
            Err(Failure::VersionMismatch { expected, found })
        }
        (_, Some(value)) => {
            let puts = slot.puts.checked_add(1).ok_or(Failure::Overflow)?;
            Ok(Slot { puts, live: Some((*signer, value)) })
        }
        (_, None) if slot.live.is_none() => Err(Failure::NoSuchKey),
        (_, None) => Ok(Slot { puts: slot.puts, live: None }),
    }
}
