//! The script of a random run: load and faults, then healing, progress and rest.

mod recovery;
mod turmoil;

use bytes::Bytes;

use crate::plan::Plan;
use crate::{Millis, Outcome, Setup, Tracing, World, simulate};

/// A lifetime that outlasts any run.
const LASTING: Millis = 500_000;
/// How long a healed network is watched when no progress is demanded of it.
const AFTERMATH: Millis = 3000;

/// Plays the run that `seed` stands for.
pub fn run(seed: u64, tracing: Tracing) -> Outcome {
    run_with(seed, tracing, |setup| setup)
}

/// As [`run`], on the setup that `adjust` makes of the seed's: with your own parts, say.
pub fn run_with(seed: u64, tracing: Tracing, adjust: impl FnOnce(Setup) -> Setup) -> Outcome {
    let mut plan = Plan::new(seed);
    plan.setup = adjust(plan.setup);
    let description = format!("{plan:?}");
    if tracing == Tracing::Print {
        println!("{description}");
    }
    let mut outcome = simulate(plan.setup.clone(), tracing, async move |world| {
        let mut script = Script { world, plan, offered: Vec::new() };
        script.turmoil().await?;
        script.heal().await?;
        if script.plan.setup.parts_lie {
            return script.world.run_for(AFTERMATH).await;
        }
        script.demand_progress().await?;
        script.demand_rest().await
    });
    outcome.trace.insert(0, description);
    outcome
}

struct Script<'a> {
    world: &'a mut World,
    plan: Plan,
    /// Every genuine transaction so far.
    offered: Vec<Bytes>,
}
