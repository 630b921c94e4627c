//! Makes an [`Application`] of [`Rules`].

use std::sync::{Arc, PoisonError, RwLock};

use quorate_actors::replace::{ApplicationSeat, Installed, Queries, Reading};
use quorate_actors::{
    Admission, Application, Execution, Fatal, Receipt, Rejection, StateChunks, StateTip,
    Transaction,
};
use quorate_core::{Digest, Header, Height};
use quorate_ledger::hooks::{self, fatal};
use quorate_ledger::{BatchVerifier, SignedMessage};
use quorate_state::{Budget, Changes, Identity, Reader};

use super::call::{self, SignedCall};
use super::state::Trouble;
use super::{Caller, Read, Rules, State, receipt};

/// How keys and values are laid out in the state.
const FORMAT: u8 = 1;

/// Opens the application of `rules` in `seat`. Its state starts empty.
///
/// ```text
/// NodeBuilder::new(home).application(|seat| embed::install(&seat, Auctions)).run()
/// ```
pub fn install<R: Rules>(seat: &ApplicationSeat<'_>, rules: R) -> Result<Installed, Fatal> {
    let (identity, rules) =
        (Identity { genesis: seat.chain.genesis, format: FORMAT }, Arc::new(rules));
    let open = || {
        let state = quorate_state::State::open(seat.folder, identity, Budget::default(), |_| {});
        let state = state.map_err(fatal)?;
        let front = Arc::new(Front {
            rules: rules.clone(),
            prefix: call::prefix(&seat.chain.id),
            verifier: BatchVerifier::default(),
            reader: RwLock::new(state.reader()),
        });
        Ok(Machine { state, front })
    };
    let machine = seat.open(open, |snapshot| hooks::import(seat.folder, identity, snapshot))?;
    let front = machine.front.clone();
    let mut installed = Installed::new(machine, front.clone());
    installed.queries = Some(front);
    Ok(installed)
}

/// The side that any thread may use.
struct Front<R> {
    rules: Arc<R>,
    prefix: Vec<u8>,
    verifier: BatchVerifier,
    /// A commit locks it, so that all reads of one query are of one block.
    reader: RwLock<Reader>,
}

impl<R: Rules> Front<R> {
    fn parse<'a>(&self, transaction: &'a [u8]) -> Result<(SignedCall<'a>, R::Call), Rejection> {
        let signed = SignedCall::decode(transaction, &self.prefix)?;
        let call = serde_json::from_slice(signed.json);
        // serde quotes the sender's text as it is.
        let malformed = |cause: serde_json::Error| {
            let cause = cause.to_string();
            let shown = cause.chars().take(receipt::MAX_REASON_BYTES);
            Rejection::Malformed(shown.map(|it| if it.is_control() { ' ' } else { it }).collect())
        };
        Ok((signed, call.map_err(malformed)?))
    }
}

impl<R: Rules> Admission for Front<R> {
    fn expiry(&self, transaction: &[u8]) -> Result<u64, Rejection> {
        Ok(self.parse(transaction)?.0.expiry_ms)
    }

    fn forged(&self, transactions: &[Transaction]) -> Vec<usize> {
        let (mut forged, mut calls) = (Vec::new(), Vec::new());
        for (at, transaction) in transactions.iter().enumerate() {
            match SignedCall::decode(&transaction.bytes, &self.prefix) {
                Ok(call) => calls.push((at, call.key, call.message(), call.signature)),
                Err(_) => forged.push(at),
            }
        }
        let signed: Vec<_> = calls
            .iter()
            .map(|(_, key, message, signature)| SignedMessage {
                key: *key,
                message: &message.0,
                signature: *signature,
            })
            .collect();
        forged.extend(self.verifier.verify(&signed).into_iter().map(|nth| calls[nth].0));
        forged.sort_unstable();
        forged
    }

    fn welcome(&self, _: &Transaction) -> Result<(), Rejection> {
        Ok(())
    }
}

impl<R: Rules> Queries for Front<R> {
    fn query(&self, path: &str) -> Result<Reading, Fatal> {
        let reader = self.reader.read().unwrap_or_else(PoisonError::into_inner);
        let mut state = Read { reader: &reader, trouble: Trouble::default() };
        let json = self.rules.query(path, &mut state).map(|answer| answer.to_string());
        match state.trouble.disk {
            Some(error) => Err(fatal(error)),
            None => Ok(Reading { height: reader.tip().height, json }),
        }
    }
}

struct Machine<R> {
    state: quorate_state::State,
    front: Arc<Front<R>>,
}

impl<R: Rules> Application for Machine<R> {
    type Changes = Changes;

    fn tip(&self) -> Option<StateTip> {
        Some(hooks::tip(self.state.tip()))
    }

    fn execute(
        &mut self,
        header: &Header,
        transactions: &[Transaction],
        ancestors: &[&Changes],
    ) -> Result<Execution<Changes>, Fatal> {
        let mut draft = self.state.draft(ancestors).map_err(fatal)?;
        let mut receipts = Vec::with_capacity(transactions.len());
        for Transaction { id, bytes, .. } in transactions {
            let parsed = self.front.parse(bytes);
            let (signed, call) =
                parsed.map_err(|cause| Fatal::during(format_args!("running {id}"), cause))?;
            let caller = Caller { key: signed.key, height: header.height, time_ms: header.time_ms };
            draft.checkpoint(bytes.len());
            let mut state = State { draft: &mut draft, trouble: Trouble::default() };
            let outcome = self.front.rules.execute(call, caller, &mut state);
            let Trouble { disk, refusal } = state.trouble;
            disk.map_or(Ok(()), |error| Err(fatal(error)))?;
            receipts.push(refusal.or(outcome.err()).map_or_else(Receipt::new, |reason| {
                draft.roll_back();
                receipt::refusal(&reason)
            }));
        }
        let changes = draft.finish().map_err(fatal)?;
        Ok(Execution { state_root: changes.root(), changes, receipts, next_validators: None })
    }

    fn commit(&mut self, height: Height, changes: Changes) -> Result<(), Fatal> {
        let _no_query = self.front.reader.write().unwrap_or_else(PoisonError::into_inner);
        self.state.commit(height, changes).map_err(fatal)
    }

    fn durable(&mut self, height: Height) -> Result<(), Fatal> {
        self.state.durable(height).map_err(fatal)
    }

    fn export(&mut self) -> StateChunks {
        hooks::export(&mut self.state)
    }

    fn check_chunk(name: &Digest, chunk: &[u8]) -> Result<Vec<Digest>, String> {
        hooks::check_chunk(name, chunk)
    }

    fn close(&mut self) -> Result<(), Fatal> {
        self.state.flush().map_err(fatal)
    }
}
