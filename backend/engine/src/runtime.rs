//! The entry points: a runtime that keeps sessions, and an agent that starts, finds and lists them.

use crate::blocking::blocking;
use crate::config::Configure;
use crate::error::{Error, Result};
use crate::files::git_needs_recovery;
use crate::grants::ProjectGrants;
use crate::journal::{JournalFactory, Opened, search_pattern, summarize};
use crate::log::{Log, now};
use crate::session::finder::PathFinder;
use crate::session::fork::records_before;
use crate::session::{Session, checked};
use braid_shared::api::SessionSummary;
use braid_shared::event::SessionStarted;
use braid_shared::{Event, FORMAT_VERSION, MAIN, Record, SessionId, Settings, State};
use braid_workspace::Blobs;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Once, Weak};
use std::time::Duration;
use tokio::sync::{OwnedMutexGuard, RwLock};

/// A session that nothing has used for one to two of these leaves memory, and other processes can open it.
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);

/// A runtime in this process that keeps its sessions in `journals`, for as long as it lives.
pub fn local_runtime(journals: impl JournalFactory) -> Runtime {
    Runtime { journals: Arc::new(journals) }
}

/// Where agents run and their sessions are kept. Its journal factory cannot be changed.
#[derive(Clone)]
pub struct Runtime {
    journals: Arc<dyn JournalFactory>,
}

impl Runtime {
    /// An agent with this config, usually an [`AgentConfig`](crate::AgentConfig).
    pub fn agent(&self, config: impl Configure) -> Agent {
        let (journals, config) = (self.journals.clone(), Arc::new(config));
        Agent(Arc::new(Registry {
            journals,
            project_grants: ProjectGrants::new(config.grant_store()),
            config,
            finder: Arc::default(),
            loaded: Mutex::default(),
            gates: Mutex::default(),
            is_shut_down: RwLock::new(false),
            sweeper: Once::new(),
        }))
    }
}

/// A main agent and its sessions. Clones share them.
#[derive(Clone)]
pub struct Agent(Arc<Registry>);

struct Registry {
    journals: Arc<dyn JournalFactory>,
    config: Arc<dyn Configure>,
    project_grants: ProjectGrants,
    finder: Arc<PathFinder>,
    loaded: Mutex<HashMap<SessionId, Loaded>>,
    /// A lock for each session that is being loaded or unloaded, so that a slow one holds up no other.
    gates: Mutex<HashMap<SessionId, Weak<tokio::sync::Mutex<()>>>>,
    /// Held for reading while a session is loaded or unloaded, so that shutdown waits for that.
    is_shut_down: RwLock<bool>,
    sweeper: Once,
}

impl Registry {
    async fn gate(&self, id: &SessionId) -> OwnedMutexGuard<()> {
        let gate = {
            let mut gates = self.gates.lock();
            gates.retain(|_, gate| gate.strong_count() > 0);
            let gate = gates.get(id).and_then(Weak::upgrade).unwrap_or_default();
            gates.insert(id.clone(), Arc::downgrade(&gate));
            gate
        };
        gate.lock_owned().await
    }
}

struct Loaded {
    session: Session,
    /// Whether the last sweep found it unused, and nobody has asked for it since.
    unused: bool,
}

impl Agent {
    /// Starts a new session with `prompt`. It returns once that is saved; [`Session::wait`] gives the answer.
    pub async fn run(&self, prompt: &str) -> Result<Session> {
        let session = self.create(self.0.config.defaults()).await?;
        session.send(prompt).await?;
        Ok(session)
    }

    /// Starts an empty session.
    pub async fn create(&self, settings: Settings) -> Result<Session> {
        let settings = checked(settings, None, &*self.0.config).await?;
        let started = SessionStarted { version: FORMAT_VERSION, id: 0.into(), settings, imported_from: None };
        let first = Record { seq: 1, at: now(), agent: MAIN, more: false, event: Event::SessionStarted(started) };
        self.store(vec![first], None).await
    }

    /// Opens a session, which an earlier process may have started. If that died, the session is interrupted.
    pub async fn session(&self, id: &SessionId) -> Result<Session> {
        if let Some(session) = self.loaded(id).filter(|session| session.failure().is_none()) {
            return Ok(session);
        }
        let _gate = self.0.gate(id).await;
        let failure = match self.loaded(id) {
            Some(session) if session.failure().is_none() => return Ok(session),
            Some(failed) => {
                // Its commands may still be ending, and what they changed must be known before it is recovered.
                failed.close().await;
                failed.failure()
            }
            None => None,
        };
        let (journals, wanted) = (self.0.journals.clone(), id.clone());
        let open = move || journals.open(&wanted).inspect(|_| Blobs::new(journals.files(&wanted)).remove_leftovers());
        let opened = blocking(open).await?;
        self.admit(id.clone(), opened, failure).await
    }

    /// Opens each session in which a git command died with an earlier process, which takes that command back. Until
    /// then its repository is locked or half changed, for the user and for every other session.
    pub async fn recover_git(&self) {
        let journals = self.0.journals.clone();
        let found = blocking(move || journals.list(&|id| git_needs_recovery(&Blobs::new(journals.files(id))))).await;
        for summary in found.unwrap_or_default() {
            // One that another process has open is refused, and its git command is still running.
            self.session(&summary.id).await.ok();
        }
    }

    /// A session's records, even while another process has it open.
    pub async fn records(&self, id: &SessionId) -> Result<Vec<Arc<Record>>> {
        if let Some(session) = self.loaded(id) {
            return Ok(session.records());
        }
        let (journals, id) = (self.0.journals.clone(), id.clone());
        blocking(move || journals.read(&id)).await
    }

    /// A session's uploads and file history.
    pub fn blobs(&self, id: &SessionId) -> Blobs {
        let loaded = self.0.loaded.lock().get(id).map(|loaded| loaded.session.blobs().clone());
        loaded.unwrap_or_else(|| Blobs::new(self.0.journals.files(id)))
    }

    /// The `limit` most recent sessions whose title or messages hold `query`, in any letter case.
    pub async fn sessions(&self, query: &str, limit: usize) -> Result<Vec<SessionSummary>> {
        let summary = |(id, loaded): (&SessionId, &Loaded)| {
            let live =
                |state: &State| SessionSummary { waiting: state.pending_approvals.len(), ..summarize(id, state) };
            loaded.session.failure().is_none().then(|| (id.clone(), loaded.session.read(live)))
        };
        let loaded: HashMap<SessionId, SessionSummary> = self.0.loaded.lock().iter().filter_map(summary).collect();
        let (journals, query) = (self.0.journals.clone(), query.trim().to_lowercase());
        blocking(move || {
            let mut all = journals.list(&|id| !loaded.contains_key(id))?;
            all.extend(loaded.into_values());
            all.sort_unstable_by(|a, b| (b.updated_at, &b.id).cmp(&(a.updated_at, &a.id)));
            let pattern = (!query.is_empty()).then(|| search_pattern(&query)).transpose()?;
            let matches = |summary: &SessionSummary| {
                pattern.as_ref().is_none_or(|pattern| {
                    summary.title.to_lowercase().contains(&query)
                        || journals.json(&summary.id).is_ok_and(|json| pattern.is_match(&json))
                })
            };
            Ok(all.into_iter().filter(matches).take(limit).collect())
        })
        .await
    }

    /// The files and folders that agents can find in the workspace of `settings`, and whose path is most like `typed`.
    pub async fn find_paths(&self, settings: Settings, typed: &str, limit: usize) -> Result<Vec<String>> {
        let Registry { finder, config, journals, .. } = &*self.0;
        let environment = finder.clone().environment(settings, config.clone(), journals.clone()).await?;
        Ok(environment.find_paths(typed.into(), limit).await?)
    }

    /// Stops a session and removes it with its uploads and file history. The workspace stays as it is.
    pub async fn delete(&self, id: &SessionId) -> Result<()> {
        let _gate = self.0.gate(id).await;
        let loaded = self.0.loaded.lock().remove(id);
        if let Some(loaded) = loaded {
            loaded.session.close().await;
        }
        let (journals, id) = (self.0.journals.clone(), id.clone());
        blocking(move || journals.delete(&id)).await
    }

    /// Starts a session with everything that came before one of the user's messages. It shares the workspace.
    pub async fn fork(&self, id: &SessionId, before_seq: u64) -> Result<Session> {
        let kept = records_before(&self.records(id).await?, before_seq)?;
        let fork = self.store(kept, Some(self.blobs(id))).await?;
        let title = fork.read(|state| state.title.clone());
        if !title.is_empty() {
            fork.rename(&format!("{} (fork)", braid_shared::text::headline(&title, 100))).await?;
        }
        Ok(fork)
    }

    /// Stores records from elsewhere as a new session. The first must be `session_started`.
    pub async fn import(&self, records: Vec<Record>) -> Result<Session> {
        self.store(records, None).await
    }

    /// Ends all work and commands, leaves unfinished sessions ready to resume, and releases their files.
    pub async fn shutdown(&self) {
        let mut is_shut_down = self.0.is_shut_down.write().await;
        *is_shut_down = true;
        let loaded = std::mem::take(&mut *self.0.loaded.lock());
        futures_util::future::join_all(loaded.values().map(|loaded| loaded.session.close())).await;
    }

    fn loaded(&self, id: &SessionId) -> Option<Session> {
        let mut all = self.0.loaded.lock();
        let loaded = all.get_mut(id)?;
        loaded.unused = false;
        Some(loaded.session.clone())
    }

    async fn store(&self, mut records: Vec<Record>, files: Option<Blobs>) -> Result<Session> {
        let id = SessionId::from(fastrand::u64(..));
        let Some(Event::SessionStarted(started)) = records.first_mut().map(|first| &mut first.event) else {
            return Err(Error::Invalid("A session's first record must be session_started.".into()));
        };
        started.id = id.clone();
        started.version = FORMAT_VERSION;
        let last = records.len() as u64;
        let number = |(seq, record): (u64, Record)| Arc::new(Record { seq, more: record.more && seq < last, ..record });
        let records: Vec<Arc<Record>> = (1..).zip(records).map(number).collect();
        let (journals, new, blobs) = (self.0.journals.clone(), id.clone(), self.blobs(&id));
        let opened = blocking(move || {
            files.map(|files| files.copy_to(&blobs)).transpose().map_err(Error::storage(&journals.files(&new)))?;
            let mut journal = journals.create(&new, &records)?;
            let state = State::from_records(&records);
            journal.summarize(&summarize(&new, &state));
            // Long results would otherwise stay where they came from: in memory, or in another session's file.
            let records = if state.long_results().next().is_some() { journals.read(&new)? } else { records };
            Ok(Opened { journal, records })
        });
        let _gate = self.0.gate(&id).await;
        self.admit(id, opened.await?, None).await
    }

    /// Makes a loaded session of a journal. The caller holds its gate.
    async fn admit(&self, id: SessionId, opened: Opened, failure: Option<Error>) -> Result<Session> {
        let is_shut_down = self.0.is_shut_down.read().await;
        if *is_shut_down {
            return Err(Error::Closed);
        }
        let (log_id, blobs) = (id.clone(), Blobs::new(self.0.journals.files(&id)));
        let log = blocking(move || Ok(Log::new(log_id, opened.journal, opened.records, blobs))).await?;
        let (config, project_grants) = (self.0.config.clone(), self.0.project_grants.clone());
        let session = Session::new(log, config, project_grants, self.0.journals.private_paths());
        // Nobody else gets the session before it is recovered, since a command would set its agents to work.
        let recovered = session.recover(failure).await;
        self.0.loaded.lock().insert(id, Loaded { session: session.clone(), unused: false });
        self.0.sweeper.call_once(|| drop(tokio::spawn(sweep(Arc::downgrade(&self.0)))));
        recovered.map(|()| session)
    }
}

async fn sweep(registry: Weak<Registry>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(registry) = registry.upgrade() else { return };
        let mut unused_twice = Vec::new();
        for (id, loaded) in registry.loaded.lock().iter_mut() {
            let was_unused = std::mem::replace(&mut loaded.unused, loaded.session.is_unused());
            if was_unused && loaded.unused {
                unused_twice.push(id.clone());
            }
        }
        for id in unused_twice {
            let _gate = registry.gate(&id).await;
            let _no_shutdown = registry.is_shut_down.read().await;
            // It may have been asked for since. Looking and removing are one step, so that it cannot be any more.
            let still_unused = match registry.loaded.lock().entry(id) {
                Entry::Occupied(entry) if entry.get().unused => Some(entry.remove()),
                _ => None,
            };
            if let Some(loaded) = still_unused {
                loaded.session.close().await;
            }
        }
    }
}
