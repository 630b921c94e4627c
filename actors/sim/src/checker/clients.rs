//! What clients and operators are told.

use quorate_actors::{Accepted, PoolStatus, Rejection};
use quorate_core::Digest;

use super::{Checker, Verdict, demand};
use crate::HostId;
use crate::report::Answer;

impl Checker {
    pub fn answered(&mut self, host: HostId, answer: &Answer) -> Verdict {
        match answer {
            Answer::Submitted(fates) => {
                for (transaction, fate) in fates {
                    let id = Digest::of(transaction);
                    let truthful = match fate {
                        Ok(Accepted::Pending) => self.is_genuine(transaction),
                        Ok(Accepted::Committed) => self.ran.contains_key(&id),
                        Err(Rejection::BadSignature) => {
                            !self.runs_tally || !self.is_genuine(transaction)
                        }
                        Err(_) => true,
                    };
                    demand!(truthful, Answers, "{host} answers {fate:?} for {id:?}");
                }
            }
            Answer::Pool(id, Some(PoolStatus::Expired)) => {
                let ran = self.ran_at(id);
                demand!(ran.is_none(), Answers, "{host} calls {id:?} expired; it ran at {ran:?}");
                self.expired.insert(*id);
            }
            Answer::Pool(..) => {}
            Answer::Tip(height, root) => self.applied(host, *height, *root)?,
            Answer::Barrier { acknowledged, height } => {
                demand!(
                    height >= acknowledged,
                    Answers,
                    "a read on {host} sees height {height}, after {acknowledged} was acknowledged"
                );
            }
            Answer::Status(status) => {
                let mut offenders =
                    status.evidence.iter().map(|proof| self.cast.owner(&proof.offender));
                let honest = offenders.find(|key| !self.corrupt.contains(key));
                demand!(honest.is_none(), Conflict, "{host} accuses the honest {honest:?}");
            }
        }
        Ok(())
    }
}
