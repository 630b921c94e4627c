//! An application whose callbacks check that all validators see one chain.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use quorate_device::quorate_core::merkle_root;
use quorate_device::*;

/// A transaction is a number below 256, then one of these, then padding.
pub const PLAIN: u8 = 0;
/// Each validator computes another receipt.
pub const DIVISIVE: u8 = 1;
/// Only validator 0 does.
pub const ODD_ON_FIRST: u8 = 2;
/// It leaves a state that is over the limit.
pub const BLOATING: u8 = 3;

/// Each final block, with its transactions' numbers.
pub type Chain = Rc<RefCell<BTreeMap<Height, (Block, Vec<u8>)>>>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State {
    /// A bit for each number that has run.
    pub ran: [u8; 32],
    bloated: bool,
}

impl State {
    pub fn has_run(&self, number: u8) -> bool {
        self.ran[usize::from(number / 8)] >> (number % 8) & 1 == 1
    }
}

#[derive(Default)]
pub struct Journal {
    pub node: usize,
    pub chain: Chain,
    /// How often any validator has taken a checkpoint.
    pub skips: Rc<Cell<usize>>,
    /// The height of the last callback since boot.
    pub height: Option<Height>,
    pub receipts: Vec<Digest>,
    pub finals: usize,
    pub view_changes: Vec<(View, PublicKey)>,
    pub notices: Vec<String>,
}

impl Application for Journal {
    type State = State;
    type Receipt = [u8; 2];

    fn genesis(&self) -> State {
        State::default()
    }

    fn is_valid(&self, transaction: &[u8]) -> bool {
        matches!(transaction, [_, PLAIN..=BLOATING, ..])
    }

    fn is_fresh(&self, state: &State, transaction: &[u8]) -> bool {
        assert!(self.is_valid(transaction));
        !state.has_run(transaction[0])
    }

    fn execute(&self, state: &mut State, _time_ms: u64, transaction: &[u8]) -> [u8; 2] {
        assert!(self.is_fresh(state, transaction));
        let (number, kind) = (transaction[0], transaction[1]);
        state.ran[usize::from(number / 8)] |= 1 << (number % 8);
        state.bloated |= kind == BLOATING;
        match kind {
            DIVISIVE => [number, self.node as u8],
            ODD_ON_FIRST => [number, (self.node == 0).into()],
            _ => [number, 0],
        }
    }

    fn save(&self, state: &State, buffer: &mut [u8]) -> Option<usize> {
        buffer.get_mut(..32).filter(|_| !state.bloated)?.copy_from_slice(&state.ran);
        Some(32)
    }

    fn load(&self, bytes: &[u8]) -> Option<State> {
        Some(State { ran: bytes.try_into().ok()?, bloated: false })
    }

    fn on_receipt(&mut self, _header: &Header, _transaction: &[u8], receipt: &[u8; 2]) {
        self.receipts.push(Digest::of(receipt));
    }

    fn on_final(&mut self, block: &Block, transactions: Payload<'_>, state: &State) {
        let height = block.header.height;
        assert!(self.height.replace(height).is_none_or(|last| last + 1 == height), "a gap");
        assert_eq!(merkle_root(self.receipts.drain(..)), block.result.receipts_root);
        assert_eq!(Digest::of(&state.ran), block.result.state_root);
        let seen = (*block, transactions.iter().map(|transaction| transaction[0]).collect());
        let mut chain = self.chain.borrow_mut();
        assert_eq!(*chain.entry(height).or_insert_with(|| Clone::clone(&seen)), seen, "a fork");
        self.finals += 1;
    }

    fn on_view_change(&mut self, view: View, leader: PublicKey) {
        self.view_changes.push((view, leader));
    }

    fn on_notice(&mut self, notice: Notice<'_>) {
        self.notices.push(match notice {
            Notice::Skipped(height) => {
                self.height = Some(height);
                self.skips.update(|skips| skips + 1);
                "skipped".into()
            }
            Notice::Evidence(offence, _) => offence.name().into(),
            Notice::Dropped(transaction) => format!("dropped {}", transaction[0]),
            Notice::Diverged(divergence) => format!("diverged at {}", divergence.height),
            Notice::LeaseLost => "lease lost".into(),
        });
    }
}
