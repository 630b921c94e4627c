//! Carries out what nodes do, and shows it to the checker.

use quorate_actors::Fatal;
use quorate_core::Digest;
use tracing::Level;

use super::World;
use crate::HostId;
use crate::checker::{Verdict, demand};
use crate::report::{Answer, Life, Report};

impl World {
    pub(super) fn take_report(&mut self, life: Life, report: Report) {
        let verdict = if self.machines[life.host].is_living(life) {
            self.carry_out(life, report)
        } else {
            self.posthumous(life.host, &report)
        };
        self.judge(verdict);
    }

    fn posthumous(&self, host: HostId, report: &Report) -> Verdict {
        let harmless = matches!(
            report,
            Report::Handled(..)
                | Report::Logged(..)
                | Report::Failed(_)
                | Report::Answered(_)
                | Report::SnapshotArrived
        );
        demand!(harmless, TrueCrash, "the node on {host} acts after its death");
        Ok(())
    }

    fn carry_out(&mut self, Life { host, number }: Life, report: Report) -> Verdict {
        let (honest, node) = (self.is_honest(host), self.machines[host].key);
        match report {
            Report::Sent(to, channel, frame) if honest => self.transmit(host, &to, channel, frame),
            Report::Sent(to, channel, frame) => {
                let time_ms = self.time_of_day_ms();
                for (channel, lie) in
                    self.adversary.rewrite(node, self.cast.owner(&to), channel, frame, time_ms)
                {
                    self.transmit(host, &to, channel, lie);
                }
            }
            Report::Handled(from, channel) => {
                if let Some(frame) = self.network.link_mut(from, host).handled(channel) {
                    self.deliver(from, host, channel, frame);
                }
            }
            Report::Verified(count) => self.seen[host].verified += count as u64,
            Report::Signed(epoch, digest, statement) => {
                self.note(format_args!("node {host} signs e{epoch} {statement:?}"));
                self.seen[host].signed += 1;
                self.adversary.learn_epoch(epoch, digest);
                if honest {
                    self.checker.signed(host, epoch, statement)?;
                }
            }
            Report::Promised(promise) => self.checker.promised(host, promise),
            Report::Synced => self.checker.synced(host),
            Report::Wrote(commit) if honest => {
                self.adversary.learn_commit(&commit);
                self.checker.wrote(host, &commit)?;
            }
            Report::Applied(height, root) if honest => {
                self.note(format_args!("node {host} applies h{height}"));
                self.trace.applied(self.now(), host, &root);
                self.checker.applied(host, height, root)?;
            }
            Report::Durable(height) if honest => self.checker.durable(host, height)?,
            Report::Wrote(_) | Report::Applied(..) | Report::Durable(_) => {}
            Report::Logged(level, text) => {
                self.note(format_args!("node {host} {level} {text}"));
                if level <= Level::WARN {
                    self.seen[host].warnings.push(text);
                }
            }
            Report::SnapshotArrived => self.snapshot_arrived(host),
            Report::Failed(cause) => {
                let obeys = self.is_stopping(host) && cause.0 == "the node has stopped";
                let restarts = self.machines[host].running.as_ref().is_some_and(|it| it.restarts);
                self.bury(host, 0)?;
                if !obeys {
                    self.failed(host, cause)?;
                } else if restarts {
                    self.start(host);
                }
            }
            Report::Answered(answer) => self.answered(host, number, answer)?,
        }
        Ok(())
    }

    pub(super) fn failed(&mut self, host: HostId, cause: Fatal) -> Verdict {
        self.note(format_args!("node {host} ends: {cause}"));
        let excused = self.machines[host].excuse.is_some_and(|excuse| cause.0.contains(excuse));
        demand!(excused || self.setup.parts_lie, Health, "the node on {host} fails: {cause}");
        self.count("nodes ended by a disk error", 1);
        Ok(())
    }

    fn answered(&mut self, host: HostId, life: u64, answer: Answer) -> Verdict {
        let may_be_false =
            self.setup.parts_lie && !matches!(answer, Answer::Status(_) | Answer::Tip(..));
        if self.is_honest(host) && !may_be_false {
            self.checker.answered(host, &answer)?;
        }
        match answer {
            Answer::Submitted(fates) => {
                let fates =
                    fates.into_iter().map(|(bytes, fate)| (Digest::of(&bytes), (life, fate)));
                self.seen[host].fates.extend(fates);
            }
            Answer::Barrier { .. } => {
                self.seen[host].reads += 1;
                self.count("read barriers passed", 1);
            }
            Answer::Pool(_, status) => {
                let expired = status == Some(quorate_actors::PoolStatus::Expired);
                self.count("answers of expired", expired.into());
            }
            Answer::Status(_) | Answer::Tip(..) => {}
        }
        Ok(())
    }
}
