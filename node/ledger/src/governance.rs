//! Changes to the lanes, the validators and the limits, and their approval by the validators' operators.

use std::collections::HashSet;

use bincode::{Decode, Encode};
use quorate_actors::{DataspaceId, LaneId, ValidatorSet, to_bytes};
use quorate_core::{Chain, Domain, Ed25519Verifier, PublicKey, Signature, Verifier};
use serde::{Deserialize, Serialize};

use crate::{
    Catalog, CatalogError, Contact, Dataspace, Failure, LaneEntry, Limit, Policy, Roster, Signer,
};

const PROPOSAL: Domain = Domain::new("quorate proposal 1");
/// Keeps approvals apart from all else that a validator's key signs.
const SIGNED_PREFIX: [u8; 16] = *b"quorate govern 1";
/// The most changes in a proposal.
const MAX_CHANGES: usize = 256;

/// One step of a proposal.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Change {
    /// Adds a lane.
    Provision(LaneEntry),
    /// Closes a lane for good.
    Retire {
        /// The lane.
        lane: LaneId,
    },
    /// Gives a lane another alias.
    Relabel {
        /// The lane.
        lane: LaneId,
        /// Its new alias.
        alias: String,
    },
    /// Adds a dataspace.
    AddDataspace(Dataspace),
    /// Replaces the whole policy.
    SetPolicy(Policy),
    /// Accepts that the other changes leave accounts with no lane to move funds out by.
    LockOut {
        /// Where those funds are.
        dataspace: DataspaceId,
    },
    /// Changes how many of a dataspace's relay committee may be faulty.
    SetFaultTolerance {
        /// The dataspace.
        dataspace: DataspaceId,
        /// If absent, as many as of the validators.
        fault_tolerance: Option<u8>,
    },
    /// Puts a node on standby, or changes its address there.
    Invite(Contact),
    /// Takes a node off standby.
    Dismiss {
        /// The node.
        key: PublicKey,
    },
    /// Adds a validator, last in the order.
    AddValidator(Contact),
    /// Removes a validator.
    RemoveValidator {
        /// The validator.
        key: PublicKey,
    },
    /// Gives a validator's place to another key.
    RotateKey {
        /// The validator.
        key: PublicKey,
        /// The key that takes its place.
        new_key: PublicKey,
        /// If absent, the new key's address on standby, or else the old key's.
        #[serde(default)]
        address: Option<String>,
    },
    /// Changes a validator's address.
    SetAddress {
        /// The validator.
        key: PublicKey,
        /// Its `host:port`.
        address: String,
    },
    /// Changes one of the chain's limits.
    SetLimit {
        /// The limit.
        name: Limit,
        /// Its new value.
        value: u64,
    },
    /// Adds one to the voters on domain names.
    AddVoter {
        /// The voter's account.
        key: PublicKey,
    },
    /// Removes one of the voters on domain names. Its votes stay, and no longer count.
    RemoveVoter {
        /// The voter's account.
        key: PublicKey,
    },
}

/// An operator's consent to a proposal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    /// The key of the operator's validator.
    pub validator: PublicKey,
    /// Over the chain, the revision and the changes.
    pub signature: Signature,
}

/// Changes that take effect together or not at all.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proposal {
    /// The catalog's revision. Each proposal that takes effect raises it, so none does so twice.
    pub revision: u64,
    /// The steps, in order.
    pub changes: Vec<Change>,
    /// It needs those of a quorum of the validators.
    pub approvals: Vec<Approval>,
}

/// Why a proposal does not take effect.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProposalError {
    /// It is for another revision.
    #[error("{}", Failure::StaleRevision { proposed: *proposed, current: *current })]
    Stale {
        /// The proposal's revision.
        proposed: u64,
        /// The catalog's.
        current: u64,
    },
    /// It has this many changes.
    #[error("a proposal has 1 to {MAX_CHANGES} changes, and this one has {0}")]
    Changes(usize),
    /// It would leave no validator.
    #[error("{}", Failure::EmptySet)]
    EmptySet,
    /// It would change validators that stake elects.
    #[error("{}", Failure::ElectedSet)]
    Elected,
    /// A change to the validators, the limits or the voters can't be made.
    #[error("{0}")]
    Roster(String),
    /// A change to the catalog can't be made, or the result would break a rule.
    #[error(transparent)]
    Invalid(#[from] CatalogError),
    /// It has too few approvals.
    #[error("the proposal has {approvals} of the {quorum} approvals that it needs")]
    NoQuorum {
        /// How many it has.
        approvals: usize,
        /// How many it needs.
        quorum: usize,
    },
    /// An approval is by a key that is no validator's.
    #[error("{0} approved the proposal but is not a validator")]
    Stranger(PublicKey),
    /// A validator approved it twice.
    #[error("the approval of validator {0} is listed twice")]
    Repeated(PublicKey),
    /// A signature is not over this proposal and chain.
    #[error("the approval of validator {0} is not for these changes on this chain")]
    Forged(PublicKey),
}

impl From<ProposalError> for Failure {
    fn from(error: ProposalError) -> Self {
        match error {
            ProposalError::Stale { proposed, current } => Self::StaleRevision { proposed, current },
            ProposalError::Changes(_) | ProposalError::Roster(_) | ProposalError::Invalid(_) => {
                Self::InvalidChange
            }
            ProposalError::EmptySet => Self::EmptySet,
            ProposalError::Elected => Self::ElectedSet,
            _ => Self::NotApproved,
        }
    }
}

impl Proposal {
    /// Adds the approval of `validator`, in place of any earlier one of its own.
    pub fn approve(&mut self, chain: &Chain, validator: &Signer) {
        let signature = validator.sign(&self.signed_bytes(chain));
        let validator = validator.public_key();
        self.approvals.retain(|earlier| earlier.validator != validator);
        self.approvals.push(Approval { validator, signature });
    }

    /// The next catalog and roster, if the changes are valid and a quorum has approved them.
    pub fn enact(
        &self,
        chain: &Chain,
        catalog: &Catalog,
        roster: &Roster,
    ) -> Result<(Catalog, Roster), ProposalError> {
        let nobody = ProposalError::NoQuorum { approvals: 0, quorum: 1 };
        let validators = roster.validators().ok_or(nobody)?;
        self.check_ripe(catalog, &validators)?;
        self.check_approvals(chain, &validators)?;
        self.outcome(catalog, roster)
    }

    /// Checks the revision, and the number of approvals.
    pub(crate) fn check_ripe(
        &self,
        catalog: &Catalog,
        validators: &ValidatorSet,
    ) -> Result<(), ProposalError> {
        self.check_revision(catalog)?;
        let (approvals, quorum) = (self.approvals.len(), validators.quorum());
        (approvals >= quorum).then_some(()).ok_or(ProposalError::NoQuorum { approvals, quorum })
    }

    /// Checks the approvals that are there, however few.
    pub fn check_approvals(
        &self,
        chain: &Chain,
        validators: &ValidatorSet,
    ) -> Result<(), ProposalError> {
        let message = self.signed_bytes(chain);
        let mut seen = HashSet::new();
        for &Approval { validator, signature } in &self.approvals {
            validators.index_of(&validator).ok_or(ProposalError::Stranger(validator))?;
            if !seen.insert(validator) {
                return Err(ProposalError::Repeated(validator));
            }
            if !Ed25519Verifier.verify(&validator, &message, &signature) {
                return Err(ProposalError::Forged(validator));
            }
        }
        Ok(())
    }

    /// What `catalog` and `roster` would become, approvals aside.
    pub fn outcome(
        &self,
        catalog: &Catalog,
        roster: &Roster,
    ) -> Result<(Catalog, Roster), ProposalError> {
        self.check_revision(catalog)?;
        if !(1..=MAX_CHANGES).contains(&self.changes.len()) {
            return Err(ProposalError::Changes(self.changes.len()));
        }
        let roster = roster.changed_by(&self.changes)?;
        let catalog = catalog.changed_by(&self.changes, roster.members.len())?;
        if roster.elected {
            crate::staking::check_public(&catalog)?;
        }
        Ok((catalog, roster))
    }

    fn check_revision(&self, catalog: &Catalog) -> Result<(), ProposalError> {
        let (proposed, current) = (self.revision, catalog.revision);
        (proposed == current).then_some(()).ok_or(ProposalError::Stale { proposed, current })
    }

    fn signed_bytes(&self, chain: &Chain) -> Vec<u8> {
        to_bytes(&(SIGNED_PREFIX, PROPOSAL.hash(&(chain, self.revision, &self.changes))))
    }
}
