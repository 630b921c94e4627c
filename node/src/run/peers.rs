//! Keeps the network's peers in step with the roster and the configuration.

use std::time::Duration;

use quorate_actors::{Fatal, system_time_ms};
use quorate_ledger::{Contact, Member, Roster, SeatView};
use tokio::sync::watch;

use crate::api::Backend;
use crate::home::{Home, PeerConfig};

/// How often the peers are worked out again within an epoch.
const REVIEW: Duration = Duration::from_secs(1);

/// Sets the peers at once, so that no link is made by a stale list, and then follows the chain for
/// as long as the actors live.
pub(super) fn follow<'a>(
    home: &'a Home,
    backend: &'a Backend,
    configured: &'a watch::Sender<Vec<PeerConfig>>,
) -> impl Future<Output = Fatal> + 'a {
    let (mut linked, mut changes) = (None, configured.subscribe());
    let mut review = move |roster: Option<&Roster>, likely: Vec<Contact>, handed_over: bool| {
        let contacts = match roster {
            Some(roster) => wanted(roster, likely, handed_over, system_time_ms()),
            None => home.founders().collect(),
        };
        let peers = home.peers_among(contacts.into_iter(), &configured.borrow());
        if linked.as_ref() != Some(&peers) {
            backend.network.set_peers(linked.insert(peers).clone());
        }
    };
    review(backend.ledger.as_ref().map(|ledger| ledger.roster()).as_deref(), Vec::new(), false);
    async move {
        let Some(ledger) = &backend.ledger else {
            while changes.changed().await.is_ok() {
                review(None, Vec::new(), false);
            }
            return backend.node.failure().await;
        };
        let (mut tip, mut handed_over) = (backend.node.tip(), None);
        loop {
            let roster = ledger.roster();
            match backend.node.status().await {
                Ok(status) if status.epoch == roster.epoch && status.handed_over => {
                    handed_over = Some(roster.epoch);
                }
                Ok(_) => {}
                Err(cause) => return cause,
            }
            let likely = match likely_next(backend).await {
                Ok(likely) => likely,
                Err(cause) => return cause,
            };
            review(Some(&roster), likely, handed_over == Some(roster.epoch));
            let next_epoch = tip.wait_for(|_| ledger.roster().epoch != roster.epoch);
            tokio::select! {
                _ = tokio::time::timeout(REVIEW, next_epoch) => {}
                _ = changes.changed() => {}
            }
        }
    }
}

/// Under stake, those who must be linked and in step before the next election seats them.
async fn likely_next(backend: &Backend) -> Result<Vec<Contact>, Fatal> {
    let Some(staking) = backend.staking().cloned() else { return Ok(Vec::new()) };
    let next = tokio::task::spawn_blocking(move || staking.likely_next()).await;
    let next = next.map_err(|cause| Fatal::during("forecasting the election", cause))??;
    let contact = |seat: &SeatView| Contact { key: seat.node, address: seat.address.clone() };
    Ok(next.validators.iter().map(contact).collect())
}

/// The members, and those on standby, likely to come or leaving.
fn wanted(roster: &Roster, likely: Vec<Contact>, handed_over: bool, now_ms: u64) -> Vec<Contact> {
    roster
        .still_leaving(handed_over, now_ms)
        .cloned()
        .chain(roster.standby.iter().cloned())
        .chain(roster.members.iter().map(Member::contact))
        .chain(likely)
        .collect()
}
