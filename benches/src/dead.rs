//! A run in which one validator is killed.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use quorate::api::json::ViewChangeEvent;
use quorate::client::{Client, Event};
use quorate::localnet::Localnet;
use quorate_core::Reason;
use tokio::time::{Instant, sleep, timeout_at};

use crate::figures::Figures;
use crate::offer::Offer;
use crate::trial::Trial;

/// The share of the run that passes before the kill.
const HEALTHY_SHARE: f64 = 0.2;

/// Sends `offer` to all but the last validator, which dies if `kill` is set. It also gives how many
/// views waited for a timer, besides the first that was given up, in which the loss is noticed.
pub async fn run(trial: Trial<'_>, offer: &Offer, kill: bool) -> Result<(Figures, usize)> {
    let victim = trial.setup.validators() - 1;
    ensure!(victim >= 3, "it takes four validators to survive the loss of one");
    let mut stage = trial.start().await?;
    stage.serving = victim;
    let meanwhile = async |network: &mut Localnet| {
        let nodes: Vec<_> = (0..victim).map(|node| network.client(node).clone()).collect();
        let changes = try_join_all(nodes.iter().map(|node| view_changes(node, offer.duration)));
        let killing = async {
            sleep(offer.duration.mul_f64(HEALTHY_SHARE)).await;
            if kill {
                network.kill(victim);
            }
        };
        Ok(tokio::join!(changes, killing).0?.concat())
    };
    let (figures, _, changes) = stage.offer_while(offer, meanwhile).await?;
    stage.stop().await?;

    let view_of = |change: &ViewChangeEvent| (change.epoch, change.view);
    let first = changes.iter().map(view_of).min();
    let unseen = kill && first.is_none() && figures.view_changes != Some(0.0);
    ensure!(!unseen, "views were given up, and no stream of events showed one; raise --seconds");
    let timeouts = changes.iter().filter(|change| change.reason == Reason::Timeout.name());
    let late = timeouts.map(view_of).filter(|view| Some(*view) != first);
    Ok((figures, std::collections::BTreeSet::from_iter(late).len()))
}

/// The views that a node gives up within `duration`.
async fn view_changes(node: &Client, duration: Duration) -> Result<Vec<ViewChangeEvent>> {
    // No chain gets that far, so the stream has no blocks.
    let mut events = node.events(Some(u64::MAX / 2)).await?;
    let (end, mut changes) = (Instant::now() + duration, Vec::new());
    while let Ok(event) = timeout_at(end, events.next()).await {
        if let Event::ViewChange(change) = event? {
            changes.push(change);
        }
    }
    Ok(changes)
}
