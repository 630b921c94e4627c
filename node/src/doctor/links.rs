//! Why there is no link to a peer.

use quorate_net::{Cause, LinkFailure};

use super::GENESIS_REMEDY;
use crate::api::json::{Finding, Trouble};

const UNREACHABLE_REMEDY: &str = "Check that its node runs, that its address is right, and that \
    firewalls let UDP through to that port; peers don't use TCP. `quorate doctor --home DIR` on \
    its machine says why it stopped.";

/// `who` begins a sentence. `failure` is the latest since there was a link.
pub(super) fn explain(who: &str, failure: Option<&LinkFailure>) -> Finding {
    let Some(LinkFailure { cause, address, detail }) = failure else {
        let cause = format!("{who} is unreachable: neither end has made a link yet.");
        return Finding::warning(Trouble::PeerUnreachable, cause, UNREACHABLE_REMEDY);
    };
    let refused = |what, remedy| (Trouble::LinkRefused, what, remedy);
    let (code, what, remedy) = match cause {
        Cause::Unreachable | Cause::Closed | Cause::Redundant => {
            (Trouble::PeerUnreachable, "is unreachable", UNREACHABLE_REMEDY)
        }
        Cause::Genesis => (Trouble::OtherGenesis, "has another genesis", GENESIS_REMEDY),
        Cause::UnknownKey => refused(
            "does not know this node's key",
            "List this node under [[peers]] in that node's config.toml, let it take guests, or \
             invite this one with `quorate validators propose --invite`. If this node is a \
             validator already, that one is far behind or has another genesis.",
        ),
        Cause::WrongKey => refused(
            "is not the node that answers there",
            "Correct its address under [[peers]] in config.toml, or give that node its own \
             node.key back. The node there may belong to a network with another genesis.",
        ),
        Cause::Version => {
            refused("speaks another version of the protocol", "Upgrade the older of the two nodes.")
        }
        Cause::DuplicateKey => refused(
            "reports one key in two running processes",
            "Stop one of them now: a validator that runs twice signs against itself.",
        ),
        Cause::Busy => refused(
            "takes no more links for now",
            "See whether either node keeps restarting. A guest needs a free place under [guests].",
        ),
        Cause::Malformed => refused(
            "does not answer as a quorate node does",
            "Check the address, and that nothing on the way alters QUIC.",
        ),
    };
    Finding::warning(code, format!("{who} at {address} {what} ({detail})."), remedy)
}
