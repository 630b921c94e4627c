//! Keeps one machine from taking all of the API's connections.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use quorate_net::host_of;

/// How many connections each machine has open. It has no more entries than there are connections.
pub(super) struct Hosts {
    limit: usize,
    open: Mutex<HashMap<IpAddr, usize>>,
}

/// One connection's place in the count.
pub(super) struct Counted {
    hosts: Arc<Hosts>,
    host: IpAddr,
}

impl Hosts {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, open: Mutex::default() })
    }

    fn open(&self) -> MutexGuard<'_, HashMap<IpAddr, usize>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if the machine at `address` is at the limit. This one, and so a proxy on it, has none.
    pub fn admit(self: &Arc<Self>, address: IpAddr) -> Option<Counted> {
        let (host, mut open) = (host_of(address), self.open());
        let count = open.entry(host).or_default();
        (*count < self.limit || address.to_canonical().is_loopback()).then(|| {
            *count += 1;
            Counted { hosts: self.clone(), host }
        })
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        let mut open = self.hosts.open();
        let others = open.remove(&self.host).unwrap_or(1) - 1;
        if others > 0 {
            open.insert(self.host, others);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_machine_but_this_one_is_limited_and_then_forgotten() {
        let hosts = Hosts::new(2);
        let admit = |address: &str| hosts.admit(address.parse().unwrap());
        let mut held = Vec::new();
        for addresses in [
            ["192.0.2.1", "::ffff:192.0.2.1", "192.0.2.1"],
            ["2001:db8::1", "2001:db8::2", "2001:db8::3"],
        ] {
            held.extend([admit(addresses[0]).unwrap(), admit(addresses[1]).unwrap()]);
            assert!(admit(addresses[2]).is_none());
            held.pop();
            held.push(admit(addresses[2]).unwrap());
        }
        held.extend(["127.0.0.1", "::1"].repeat(3).into_iter().map(|it| admit(it).unwrap()));
        drop(held);
        assert!(hosts.open().is_empty());
    }
}
