//! A SQLite database file. It is opened on first use, and never created.

mod authorize;
mod job;
mod math;
mod session;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use crate::runtime::manifest;
use crate::runtime::sql::query::{Database, Dialect, Query, ResultColumn};
use crate::runtime::{
    ActionOutput, CallContext, CallError, CallErrorKind, Source, Template, WriteStatus,
    get_or_try_init, lock_mutex, resolve_absolute_path,
};
use job::QueryJob;
use session::{BUSY_TIMEOUT, Session};

const MAX_IDLE_CONNECTIONS: usize = 8;
/// The maximum duration for which a read may block the async thread.
const MAX_INLINE_DURATION: Duration = Duration::from_millis(1);

/// Per-file state, keyed by canonical path because several sources may name the same file.
static FILE_STATES: Mutex<BTreeMap<PathBuf, Arc<FileState>>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct FileState {
    /// Queues writes in FIFO order.
    write_lock: Arc<tokio::sync::Mutex<()>>,
    running_read_count: AtomicUsize,
    running_write_count: AtomicUsize,
}

impl FileState {
    fn get_running_count(&self, is_write: bool) -> &AtomicUsize {
        if is_write { &self.running_write_count } else { &self.running_read_count }
    }
}

pub struct Sqlite {
    path: Template,
    pool: OnceLock<Arc<Pool>>,
}

/// A pool of read-only connections. A write opens a new connection, so no connection state outlives
/// its call.
struct Pool {
    path: PathBuf,
    idle_sessions: Mutex<Vec<(Session, FileVersion)>>,
}

/// The file's modification time and size. A connection is reused only while both are unchanged.
type FileVersion = (Option<SystemTime>, u64);

impl Sqlite {
    pub fn new(config: &manifest::Sqlite) -> Self {
        let manifest::Sqlite { path, fail: _, limits: _ } = config;
        Self { path: Template::from(path), pool: Default::default() }
    }

    fn get_pool(&self, call: &CallContext) -> Result<&Arc<Pool>, CallError> {
        get_or_try_init(&self.pool, || {
            let setting_name = self.path.iter_env_variables().next().unwrap_or("sqlite");
            let path =
                resolve_absolute_path(&self.path.render_setting(&call.server)?, setting_name)?;
            Ok(Arc::new(Pool { path, idle_sessions: Mutex::default() }))
        })
    }
}

impl Pool {
    fn read_file_version(&self) -> Result<FileVersion, CallError> {
        let file = self.path.metadata().and_then(|file| {
            if file.is_file() { Ok(file) } else { Err(std::io::Error::other("not a regular file")) }
        });
        let file = file.map_err(|error| {
            CallError::setup(format!(
                "There is no SQLite database at {} ({error}), and the file is not created \
                 automatically. Ask the user to correct the path.",
                self.path.display()
            ))
        })?;
        Ok((file.modified().ok(), file.len()))
    }

    fn take_idle_session(&self, version: FileVersion) -> Option<Session> {
        let (session, opened_version) = lock_mutex(&self.idle_sessions).pop()?;
        (opened_version == version).then_some(session)
    }

    fn release_session(&self, session: Session, version: FileVersion) {
        let mut idle_sessions = lock_mutex(&self.idle_sessions);
        if idle_sessions.len() < MAX_IDLE_CONNECTIONS {
            idle_sessions.push((session, version));
        }
    }

    fn get_file_state(&self) -> Arc<FileState> {
        // If the path does not resolve, `run_job` reports the error.
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        lock_mutex(&FILE_STATES).entry(path).or_default().clone()
    }

    /// Runs `job`, and retries after a lock timeout while another job of this server may hold the
    /// lock. Without WAL, reads and writes block each other. A job that timed out on a lock has no
    /// effect.
    fn run_job_with_retries(
        &self,
        job: &QueryJob,
        file: &FileState,
    ) -> Result<ActionOutput, CallError> {
        file.get_running_count(job.is_write).fetch_add(1, Ordering::Relaxed);
        let result = loop {
            let (start_time, result) = (Instant::now(), self.run_job(job));
            let should_retry =
                result.as_ref().is_err_and(|error| matches!(error.kind, CallErrorKind::Busy))
                    && start_time.elapsed() > BUSY_TIMEOUT / 2
                    && file.get_running_count(!job.is_write).load(Ordering::Relaxed) > 0
                    && !job.is_cancelled.load(Ordering::Relaxed);
            if !should_retry {
                break result;
            }
        };
        file.get_running_count(job.is_write).fetch_sub(1, Ordering::Relaxed);
        result
    }

    fn run_job(&self, job: &QueryJob) -> Result<ActionOutput, CallError> {
        let version = self.read_file_version()?;
        if job.is_write {
            return Session::open(&self.path, true)?.run_job(job, None);
        }
        let session =
            self.take_idle_session(version).map_or_else(|| Session::open(&self.path, false), Ok)?;
        let result = session.run_job(job, None);
        self.release_session(session, version);
        result
    }

    /// Runs `job` on the current thread. Returns `None` unless the read succeeds on an idle
    /// connection within `MAX_INLINE_DURATION`.
    fn try_run_inline(&self, job: &QueryJob) -> Option<ActionOutput> {
        let version = self.read_file_version().ok()?;
        let session = self.take_idle_session(version)?;
        let result = session.run_job(job, Some(Instant::now() + MAX_INLINE_DURATION));
        self.release_session(session, version);
        result.ok()
    }
}

impl Database for Sqlite {
    const DIALECT: Dialect = Dialect::Sqlite;

    async fn execute_query(
        &self,
        call: &CallContext,
        query: &Query<'_>,
    ) -> Result<ActionOutput, CallError> {
        let (pool, job) = (self.get_pool(call)?, QueryJob::new(query, call.limits)?);
        let (start_time, was_fast) = (Instant::now(), &query.statement.was_last_run_fast);
        // A thread handoff costs more than an index lookup, so a fast query runs inline.
        if was_fast.load(Ordering::Relaxed) && job.has_short_values() {
            let output = pool.try_run_inline(&job);
            was_fast.store(
                output.is_some() && start_time.elapsed() < MAX_INLINE_DURATION,
                Ordering::Relaxed,
            );
            if let Some(output) = output {
                return Ok(output);
            }
        }
        let (pool, _cancel_guard) = (pool.clone(), CancelOnDrop(job.is_cancelled.clone()));
        let file = pool.get_file_state();
        // The blocking thread owns `write_guard`, so the next write waits until a cancelled write
        // has rolled back.
        let write_guard =
            if query.is_write { Some(file.write_lock.clone().lock_owned().await) } else { None };
        let result = tokio::task::spawn_blocking(move || {
            let _write_guard = write_guard;
            pool.run_job_with_retries(&job, &file)
        })
        .await;
        was_fast.store(
            !query.is_write && start_time.elapsed() < MAX_INLINE_DURATION,
            Ordering::Relaxed,
        );
        result.map_err(|error| {
            if query.is_write {
                call.record_write(WriteStatus::Unknown);
            }
            CallError::upstream(format!("The query's thread failed: {error}."))
        })?
    }

    async fn describe_columns(
        &self,
        call: &CallContext,
        query: &Query<'_>,
    ) -> Result<Option<Vec<ResultColumn>>, CallError> {
        let (pool, job) = (self.get_pool(call)?, QueryJob::new(query, call.limits)?);
        pool.read_file_version()?;
        // A `PRAGMA` may take effect when prepared.
        if query.statement.keyword == "PRAGMA" {
            return Ok(None);
        }
        Session::open(&pool.path, job.is_write)?.list_columns(&job).map(Some)
    }
}

/// Sets the job's `is_cancelled` flag when the call's future is dropped.
struct CancelOnDrop(Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Source for Sqlite {}
