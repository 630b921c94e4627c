//! Signs transactions, and sees them through to their commit.

use std::time::Duration;

use bytes::Bytes;
use quorate_ledger::{Signer, check_instructions, sign_transaction_for};
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Client, ClientError, Digest, Endpoint, Instruction, Result, Target};
use crate::api::json::{
    BatchQuery, BatchReply, Code, SignedEvents, StatusReply, SubmitQuery, TransactionReply,
    TransactionStatus, Wait,
};
use crate::home::SecretKey;

const BYTES: &str = "application/octet-stream";
/// How long a transaction stays valid, unless the chain allows less.
pub(crate) const DEFAULT_LIFETIME_MS: u64 = 120_000;
/// How long [`Client::execute`] waits for a commit.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(60);
/// Longer than a node waits for a commit by default.
const SUBMIT_TIMEOUT: Duration = Duration::from_secs(45);
/// The pause before a transaction is sent again, unless a node asks for another.
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// The highest price of a TEU that is paid on a node's word alone.
pub const MAX_DEFAULT_FEE: u64 = 10;

/// The price for a user who has named none, given the `min_fee` that a node reports.
pub(crate) fn default_fee(min_fee: u64) -> Result<u64> {
    if min_fee > MAX_DEFAULT_FEE { Err(ClientError::HighFee(min_fee)) } else { Ok(min_fee) }
}

/// Signs the ledger's transactions with `key`.
pub(crate) fn signer_of(key: &SecretKey) -> Signer {
    Signer::from_seed(key.seed()).expect("no key has the all-zero seed")
}

/// The node judges an expiry by its own clock, and this machine's may be wrong.
pub(crate) fn default_expiry_ms(status: &StatusReply) -> u64 {
    status.now_ms.saturating_add(DEFAULT_LIFETIME_MS.min(status.limits.max_lifetime_ms / 2))
}

impl Client {
    /// [Signs](Self::sign) `instructions` for the dataspace `universal`, and
    /// [commits](Self::commit) them within a minute. The reply's receipt says whether they
    /// succeeded.
    pub async fn execute(
        &self,
        key: &SecretKey,
        instructions: &[Instruction],
    ) -> Result<TransactionReply> {
        self.commit(self.sign(key, Target::default(), instructions).await?, COMMIT_TIMEOUT).await
    }

    /// Makes a transaction of the ledger, whose id is [`Digest::of`] the result.
    ///
    /// The chain's id and the time are the node's word. So is the fee if `target` bids nothing, up
    /// to [`MAX_DEFAULT_FEE`]. Where that is not good enough, [`sign_transaction_for`] asks no node.
    pub async fn sign(
        &self,
        key: &SecretKey,
        target: Target,
        instructions: &[Instruction],
    ) -> Result<Bytes> {
        check_instructions(instructions)?;
        let status = self.status().await?;
        let target = if target.fee == 0 {
            Target { fee: default_fee(status.min_fee)?, ..target }
        } else {
            target
        };
        let (chain, expiry_ms, nonce) =
            (&status.chain_id, default_expiry_ms(&status), rand::random());
        Ok(sign_transaction_for(target, &signer_of(key), chain, expiry_ms, nonce, instructions)
            .into())
    }

    /// `POST /v1/transactions`.
    pub async fn submit(&self, transaction: Bytes, wait: Option<Wait>) -> Result<TransactionReply> {
        self.post("/v1/transactions", &SubmitQuery { wait }, (BYTES, transaction)).await
    }

    /// `POST /v1/transactions/batch`, with a body made by [`batch`](crate::api::json::batch).
    pub async fn submit_batch(&self, body: Bytes, query: BatchQuery) -> Result<BatchReply> {
        self.post("/v1/transactions/batch", &query, (BYTES, body)).await
    }

    /// `POST /v1/name-events`: as [`Self::submit`], for a transaction of name events as JSON.
    pub async fn submit_name_events(
        &self,
        events: &SignedEvents,
        wait: Option<Wait>,
    ) -> Result<TransactionReply> {
        let body = serde_json::json!(events).to_string().into();
        self.post("/v1/name-events", &SubmitQuery { wait }, ("application/json", body)).await
    }

    /// Sends the same bytes, to one node after another, until they have committed or expired.
    /// That is safe because a transaction runs at most once.
    pub async fn commit(&self, transaction: Bytes, timeout: Duration) -> Result<TransactionReply> {
        let id = Digest::of(&transaction);
        let mut obstacle = "no block has included it; is a quorum of validators up?".to_owned();
        let attempts = self.send_until_final(transaction, &mut obstacle);
        let outcome = tokio::time::timeout(timeout, attempts).await;
        outcome.map_err(|_| ClientError::Unconfirmed { id, timeout, obstacle })?
    }

    async fn send_until_final(
        &self,
        transaction: Bytes,
        obstacle: &mut String,
    ) -> Result<TransactionReply> {
        use TransactionStatus::{Committed, Expired};
        let mut client = self.clone();
        loop {
            let mut pause = RETRY_PAUSE;
            match client.submit(transaction.clone(), Some(Wait::Commit)).await {
                Ok(reply) if matches!(reply.status, Committed | Expired) => return Ok(reply),
                Ok(TransactionReply { reason: Some(reason), .. }) => *obstacle = reason,
                Ok(_) => {}
                Err(error) if error.is_transient() => {
                    if let ClientError::Refused { retry_after: Some(asked), .. } = error {
                        pause = asked.max(RETRY_PAUSE);
                    }
                    *obstacle = error.to_string();
                }
                // An earlier attempt, whose reply was lost, may have committed in time.
                Err(error) if error.problem().is_some_and(|why| why.code == Code::Expired) => {
                    let known = client.transaction(Digest::of(&transaction)).await;
                    return known.ok().filter(|reply| reply.status == Committed).ok_or(error);
                }
                Err(error) => return Err(error),
            }
            tokio::time::sleep(pause).await;
            client = client.rotated(1);
        }
    }

    async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &impl Serialize,
        (media, body): (&str, Bytes),
    ) -> Result<T> {
        let request = |node: &Endpoint| {
            let request = node.request(Method::POST, path).query(query).timeout(SUBMIT_TIMEOUT);
            request.header(CONTENT_TYPE, media).body(body.clone())
        };
        self.call(request, |body| serde_json::from_slice(&body)).await
    }
}
