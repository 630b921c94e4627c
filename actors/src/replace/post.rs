//! An actor's place in the wiring, which the stock actor or a replacement may hold.

use std::sync::Arc;

use actix::{Actor, Context, Handler, Message, Recipient};

use super::Part;
use crate::runtime::{Launch, Mailbox, Supervisor};

/// Makes a replacement from its seat `S`, and gives its address for the messages `M`.
pub(crate) type Maker<S, M> =
    Arc<dyn Fn(S, &Arc<Supervisor>) -> (Recipient<M>, Launch) + Send + Sync>;

pub(super) fn maker<S, M: Message<Result = ()> + Send + 'static, A: Part<M>>(
    name: &'static str,
    make: impl Fn(S) -> A + Send + Sync + 'static,
) -> Maker<S, M> {
    Arc::new(move |seat: S, supervisor: &Arc<Supervisor>| {
        let mailbox = Mailbox::<A>::new();
        (mailbox.recipient(), mailbox.launch(name, make(seat), supervisor))
    })
}

/// Wraps each message for a replacement in `M`, and keeps their order.
pub(crate) struct Usher<M: Message<Result = ()> + Send>(Recipient<M>);

impl<M: Message<Result = ()> + Send + 'static> Actor for Usher<M> {
    type Context = Context<Self>;
}

impl<M, T> Handler<T> for Usher<M>
where
    M: Message<Result = ()> + Send + From<T> + 'static,
    T: Message<Result = ()>,
{
    type Result = ();

    fn handle(&mut self, message: T, _: &mut Context<Self>) {
        self.0.do_send(message.into());
    }
}

type Replacement<S, M> = (Mailbox<Usher<M>>, Maker<S, M>);

/// The stock actor `A` always runs. Behind a replacement it hears only what that passes on.
pub(crate) struct Post<A: Actor, S, M: Message<Result = ()> + Send + 'static> {
    pub stock: Mailbox<A>,
    replacement: Option<Replacement<S, M>>,
}

impl<A: Part<M>, S, M: Message<Result = ()> + Send + 'static> Post<A, S, M> {
    pub fn new(replacement: Option<Maker<S, M>>) -> Self {
        Self { stock: Mailbox::new(), replacement: replacement.map(|make| (Mailbox::new(), make)) }
    }

    pub fn is_replaced(&self) -> bool {
        self.replacement.is_some()
    }

    pub fn recipient<T: Message<Result = ()> + Send + 'static>(&self) -> Recipient<T>
    where
        A: Handler<T>,
        M: From<T>,
    {
        match &self.replacement {
            Some((usher, _)) => usher.recipient(),
            None => self.stock.recipient(),
        }
    }

    pub fn launch(
        self,
        name: &'static str,
        stock: A,
        seat: S,
        supervisor: &Arc<Supervisor>,
    ) -> Vec<Launch> {
        let mut launches = vec![self.stock.launch(name, stock, supervisor)];
        if let Some((usher, make)) = self.replacement {
            let (replacement, launch) = make(seat, supervisor);
            launches.extend([launch, usher.launch(name, Usher(replacement), supervisor)]);
        }
        launches
    }
}
