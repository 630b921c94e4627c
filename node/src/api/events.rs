//! Passes the node's events on to waiting requests and to streams of server-sent events.

use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{self, KeepAlive, Sse};
use futures_util::stream;
use quorate_actors::{Event, Tip};
use quorate_core::Height;
use serde_json::json;
use tokio::sync::broadcast::{self, error::RecvError};
use tokio::sync::{OwnedSemaphorePermit, watch};

use super::access::Viewer;
use super::error::{ApiError, InQuery};
use super::json::{BlockEvent, BlockReply, Code, EventsQuery, ViewChangeEvent};
use super::openapi::Operation;
use super::{Api, Shared, blocks, kept};

/// Follows the node's events until it stops.
pub(super) async fn dispatch(api: Arc<Api>, mut events: broadcast::Receiver<Event>) {
    let follow = async {
        loop {
            match events.recv().await.inspect(|event| api.activity.note(event)) {
                Ok(Event::ViewChange { epoch, view, reason }) => {
                    let reason = reason.name().to_owned();
                    // It fails only if no stream is open.
                    let _ = api.view_changes.send(ViewChangeEvent {
                        epoch: epoch.0,
                        view: view.0,
                        reason,
                    });
                }
                Ok(event) => api.waiters.tell(&event),
                Err(RecvError::Lagged(_)) => api.waiters.tell_missed(),
                Err(RecvError::Closed) => return,
            }
        }
    };
    tokio::select! {
        () = follow => {}
        () = api.stopped() => {}
    }
}

/// One client's stream. It reads blocks from the archive as the client takes them, so it has no
/// gaps, and a slow client holds no blocks in memory.
struct Subscription {
    api: Arc<Api>,
    viewer: Viewer,
    next: Height,
    tip: watch::Receiver<Tip>,
    view_changes: broadcast::Receiver<ViewChangeEvent>,
    _slot: OwnedSemaphorePermit,
}

/// `GET /v1/events`
pub(super) async fn subscribe(
    State(api): Shared,
    InQuery(query): InQuery<EventsQuery>,
    viewer: Viewer,
    headers: HeaderMap,
) -> Result<impl IntoResponse, ApiError> {
    // A client that reconnects repeats its first URL, so the header outranks the query.
    let next = resumed_at(&headers)?.or(query.from).unwrap_or_else(|| api.tip().height + 1);
    kept::check(&api, next.max(1))?;
    let slot = api.event_streams.clone().try_acquire_owned().map_err(|_| {
        ApiError::new(Code::Busy, "too many event streams are open (api.max_event_streams)")
    })?;
    let (tip, view_changes) = (api.backend.node.tip(), api.view_changes.subscribe());
    let subscription = Subscription { api, viewer, next, tip, view_changes, _slot: slot };
    let events = stream::unfold(subscription, |mut subscription| async {
        Some((subscription.next_event().await?, subscription))
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::new()))
}

/// What the handler's signature does not say.
pub(super) fn describe(operation: &mut Operation) {
    let resume = json!({
        "description": "Resume after this height. It outranks `from`.",
        "type": "integer", "minimum": 0, "maximum": Height::MAX - 1,
    });
    operation.parameter("header", "Last-Event-ID", false, resume);
    operation.explain(
        "Server-sent events: `block`, whose id is the height, and `view_change`. The schema is \
         that of one event's data.",
    );
    let data = [operation.schema_of::<BlockEvent>(), operation.schema_of::<ViewChangeEvent>()];
    let content = json!({ "schema": { "oneOf": data } });
    operation.reply(200, "A stream without end.", "text/event-stream", content);
}

fn resumed_at(headers: &HeaderMap) -> Result<Option<Height>, ApiError> {
    let Some(last) = headers.get("last-event-id") else { return Ok(None) };
    let last = last.to_str().ok().and_then(|text| text.parse::<Height>().ok());
    let next = last.and_then(|height| height.checked_add(1));
    next.map(Some).ok_or_else(|| ApiError::new(Code::BadRequest, "Last-Event-ID must be a height"))
}

impl Subscription {
    /// The next event, or `None` to end the stream.
    async fn next_event(&mut self) -> Option<Result<sse::Event, axum::Error>> {
        let height = self.next;
        loop {
            let reached = async { self.tip.wait_for(|tip| tip.height >= height).await.is_ok() };
            tokio::select! {
                biased;
                () = self.api.stopped() => return None,
                change = self.view_changes.recv() => {
                    if let Ok(change) = change {
                        return Some(sse::Event::default().event("view_change").json_data(change));
                    }
                }
                reached = reached => break reached.then_some(())?,
            }
        }
        self.next += 1;
        let viewer = self.viewer.clone();
        let read = kept::read(&self.api, height, move |backend| {
            let BlockReply { height, hash, parent, time_ms, state_root, transactions, .. } =
                blocks::uncertified(backend, &viewer, height)?;
            let data = BlockEvent { height, hash, parent, time_ms, state_root, transactions };
            Ok(sse::Event::default().event("block").id(height.to_string()).json_data(data))
        });
        read.await.ok()
    }
}
