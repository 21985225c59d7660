//! ART's Redis job protocol, which is also Savant's.
//!
//! A [`Client`] submits, awaits, cancels and inspects jobs. A [`Job`] is either one reasoning step or a whole run.
//! A [`Worker`] does them, and loses none: a job is in Redis from its submission until its result is.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use art_queue::{Client, Job};
//!
//! # async fn example() -> art_core::Result<()> {
//! let queue = Client::new("redis://localhost:6379/0")?;
//! let id = queue.submit(&Job::step("Name a prime above 100.")).await?;
//! let result = queue.wait(&id, Duration::from_secs(60)).await?;
//! println!("{}", result.final_text.unwrap_or_default());
//! # Ok(())
//! # }
//! ```

mod client;
mod job;
mod keys;
mod redact;
mod result;
mod scripts;
mod unclosed;
mod worker;

#[doc(hidden)]
pub use client::JobOfThread;
pub use client::{Client, Depths, JobDetail, JobPage, JobState, JobSummary, WorkerInfo};
pub use job::{Job, JobKind};
pub use result::{JobResult, JobStatus};
pub use worker::{Worker, WorkerBuilder, WorkerStats};

/// For xtask/fuzz.
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing {
    pub use crate::worker::fuzzing::{read, redacted};
}
