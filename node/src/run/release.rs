//! Waits until the parts of stopped actors are let go, so that their folders can be opened again.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use quorate_actors::Admission;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::api::Backend;

/// How often a node that starts again looks whether its old parts have been let go.
const RELEASE_PAUSE: Duration = Duration::from_millis(10);
/// How long a stop waits for that.
pub(super) const RELEASE_WAIT: Duration = Duration::from_secs(2);
/// How long a job or a write that is under way gets to end, once the actors are told to stop.
pub(super) const JOB_WAIT: Duration = Duration::from_secs(10);

/// Closes the state. Requests and jobs that are still under way keep its folder locked.
pub(super) async fn release(backend: Arc<Backend>, admission: Arc<dyn Admission>) -> Result<()> {
    drop(sole(backend).await);
    drop_after_jobs(admission).await
}

/// The wait is bounded, because a program that has its own application may keep `shared` for good.
async fn drop_after_jobs<T: ?Sized + Send + Sync + 'static>(shared: Arc<T>) -> Result<()> {
    match timeout(JOB_WAIT, sole(shared)).await {
        Ok(last) => spawn_blocking(move || drop(last)).await?,
        Err(_) => tracing::warn!("the application's admission is still in use; going on"),
    }
    Ok(())
}

/// Waits until no one else holds `shared`.
async fn sole<T: ?Sized>(shared: Arc<T>) -> Arc<T> {
    while Arc::strong_count(&shared) > 1 {
        tokio::time::sleep(RELEASE_PAUSE).await;
    }
    shared
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_admission_that_the_program_keeps_does_not_hold_a_restart_up() {
        let kept = Arc::new(());
        timeout(2 * JOB_WAIT, drop_after_jobs(kept.clone())).await.unwrap().unwrap();
        assert_eq!(Arc::strong_count(&kept), 1);
    }
}
