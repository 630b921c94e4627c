//! The stream of blocks and view changes, carried on across lost connections.

use std::time::Duration;

use quorate_core::Height;
use reqwest::{Method, Response};

use super::{Client, ClientError, Endpoint, MAX_REPLY_BYTES, NodeUrl, Result};
use crate::api::json::{BlockEvent, EventsQuery, ViewChangeEvent};

/// A node writes at least a comment every 15 seconds, so a longer silence is a lost connection.
const SILENCE: Duration = Duration::from_secs(45);
/// In place of the deadline for a whole reply, which a stream would not meet.
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
/// Keeps a node that ends each stream at once from being asked without a break.
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

/// Something that happened on a node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A block is committed. Each height comes once, in order.
    Block(BlockEvent),
    /// The node gave a view up. These are missed while there is no connection.
    ViewChange(ViewChangeEvent),
}

/// What [`Client::events`] gives.
#[derive(Debug)]
pub struct Events {
    client: Client,
    next: Height,
    connection: Option<Connection>,
}

#[derive(Debug)]
struct Connection {
    node: NodeUrl,
    response: Response,
    /// What has come of the next events.
    unread: Vec<u8>,
    /// No event ends before this offset of `unread`.
    searched: usize,
}

impl Client {
    /// `GET /v1/events`, from the block at `from`, or else from the next one.
    pub async fn events(&self, from: Option<Height>) -> Result<Events> {
        let next = match from {
            Some(height) => height,
            None => self.status().await?.height.saturating_add(1),
        };
        let connection = Some(self.subscribe(next).await?);
        Ok(Events { client: self.clone(), next, connection })
    }

    async fn subscribe(&self, from: Height) -> Result<Connection> {
        let query = EventsQuery { from: Some(from) };
        let request = |node: &Endpoint| {
            node.request(Method::GET, "/v1/events").query(&query).timeout(LIFETIME)
        };
        let mut turns = self.turns();
        loop {
            let node = turns.node();
            let opened = tokio::time::timeout(SILENCE, node.open(self.authorized(request(node))));
            let silent = |_| ClientError::Unreachable {
                node: node.url.to_string(),
                cause: "timed out".into(),
            };
            match opened.await.map_err(silent).flatten() {
                Ok(response) => {
                    let node = node.url.clone();
                    return Ok(Connection { node, response, unread: Vec::new(), searched: 0 });
                }
                Err(error) => turns.pass(error)?,
            }
        }
    }
}

impl Events {
    /// Waits for the next event. When a connection is lost it goes on at the next node, with no
    /// gap, and fails only if none answers. It may be called again after an error, and dropping
    /// the future loses nothing.
    pub async fn next(&mut self) -> Result<Event> {
        loop {
            let Some(connection) = &mut self.connection else {
                tokio::time::sleep(RECONNECT_PAUSE).await;
                self.client = self.client.rotated(1);
                self.connection = Some(self.client.subscribe(self.next).await?);
                continue;
            };
            match connection.next(self.next).await {
                Ok(Some(event)) => {
                    if matches!(event, Event::Block(_)) {
                        self.next = self.next.saturating_add(1);
                    }
                    return Ok(event);
                }
                ended => {
                    self.connection = None;
                    ended?;
                }
            }
        }
    }
}

impl Connection {
    /// The next event, in which a block must have `height`; `None` once the stream has ended.
    async fn next(&mut self, height: Height) -> Result<Option<Event>> {
        while let Some(text) = self.next_text().await? {
            let text = String::from_utf8_lossy(&text);
            let field = |name| text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
            let data = field("data:").unwrap_or_default();
            let event = match field("event:") {
                Some("block") => serde_json::from_str(data).map(Event::Block),
                Some("view_change") => serde_json::from_str(data).map(Event::ViewChange),
                // A comment, or an event of a later release.
                _ => continue,
            };
            return match event.map_err(|why| ClientError::unintelligible(&self.node, why))? {
                Event::Block(block) if block.height != height => {
                    let cause = format!("it sent block {} in place of {height}", block.height);
                    Err(ClientError::unintelligible(&self.node, cause))
                }
                event => Ok(Some(event)),
            };
        }
        Ok(None)
    }

    /// The lines up to the next empty one.
    async fn next_text(&mut self) -> Result<Option<Vec<u8>>> {
        loop {
            if let Some(at) = self.unread[self.searched..].windows(2).position(|it| it == b"\n\n") {
                let end = std::mem::take(&mut self.searched) + at + 2;
                return Ok(Some(self.unread.drain(..end).collect()));
            }
            self.searched = self.unread.len().saturating_sub(1);
            if self.unread.len() > MAX_REPLY_BYTES {
                let cause = format!("an event is over {MAX_REPLY_BYTES} bytes");
                return Err(ClientError::unintelligible(&self.node, cause));
            }
            match tokio::time::timeout(SILENCE, self.response.chunk()).await {
                Ok(Ok(Some(chunk))) => self.unread.extend_from_slice(&chunk),
                _ => return Ok(None),
            }
        }
    }
}
