//! An application: anyone opens an auction, others bid, and the seller closes it.

use quorate::embed::{Caller, Read, Rules, State};
use quorate::protocol::PublicKey;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const MAX_NAME_BYTES: usize = 64;

/// Such as `{"bid": {"lot": "clock", "amount": 12}}`.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Call {
    Open { lot: String, reserve: u32, seconds: u32 },
    Bid { lot: String, amount: u32 },
    Close { lot: String },
}

#[derive(Serialize, Deserialize)]
struct Lot {
    seller: PublicKey,
    reserve: u32,
    ends_ms: u64,
    best: Option<Bid>,
    closed: bool,
}

#[derive(Serialize, Deserialize)]
struct Bid {
    bidder: PublicKey,
    amount: u32,
}

fn key(lot: &str) -> String {
    format!("lots/{lot}")
}

fn open_lot(state: &mut State, name: &str) -> Result<Lot, String> {
    let lot = state.get::<Lot>(&key(name)).filter(|lot| !lot.closed);
    lot.ok_or_else(|| format!("no lot {name:?} is open"))
}

pub struct Auctions;

impl Rules for Auctions {
    type Call = Call;

    fn execute(&self, call: Call, caller: Caller, state: &mut State) -> Result<(), String> {
        match call {
            Call::Open { lot: name, reserve, seconds } => {
                // An error further down takes this write back.
                let opened = state.get::<u64>("opened").unwrap_or(0);
                state.set("opened", &(opened + 1));
                if name.is_empty() || name.len() > MAX_NAME_BYTES {
                    return Err(format!("a lot's name has 1 to {MAX_NAME_BYTES} bytes"));
                }
                if state.get::<Lot>(&key(&name)).is_some() {
                    return Err(format!("there is a lot {name:?} already"));
                }
                let ends_ms = caller.time_ms + 1000 * u64::from(seconds);
                let lot = Lot { seller: caller.key, reserve, ends_ms, best: None, closed: false };
                state.set(&key(&name), &lot);
            }
            Call::Bid { lot: name, amount } => {
                let lot = open_lot(state, &name)?;
                if caller.time_ms > lot.ends_ms {
                    return Err("the bidding has ended".into());
                }
                if amount < lot.reserve {
                    return Err(format!("the reserve is {}", lot.reserve));
                }
                if let Some(best) = lot.best.as_ref().filter(|best| best.amount >= amount) {
                    return Err(format!("the best bid is {}", best.amount));
                }
                let best = Some(Bid { bidder: caller.key, amount });
                state.set(&key(&name), &Lot { best, ..lot });
            }
            Call::Close { lot: name } => {
                let lot = open_lot(state, &name)?;
                if caller.key != lot.seller && caller.time_ms <= lot.ends_ms {
                    return Err("only the seller may close a lot early".into());
                }
                state.set(&key(&name), &Lot { closed: true, ..lot });
            }
        }
        Ok(())
    }

    fn query(&self, path: &str, state: &mut Read) -> Option<Value> {
        match path.split_once('/') {
            Some(("lots", name)) => state.get(&key(name)),
            None if path == "totals" => {
                Some(json!({"opened": state.get::<u64>("opened").unwrap_or(0)}))
            }
            _ => None,
        }
    }
}
