//! Times each feature through the library, at a usual size and at ten times it: `make bench-library`.

use braid_engine::experimental::JsonFileSessionJournal;
use braid_engine::models::{ModelConfig, connect};
use braid_engine::shared::api::{
    Comment, Keep, MakeCommit, Resolve, Revert, Rewind, RowsFormat, Scope, StartAttempts, StartBatch, Undo,
};
use braid_engine::shared::event::{Choice, Verdict};
use braid_engine::shared::{CallId, Event, Outcome, State};
use braid_engine::{Agent, AgentConfig, Configure, ExperimentalWarning, Session, local_runtime};
use braid_testkit::{Script, ScriptedModel, Step, bash, call, json, say, write};
use std::path::PathBuf;
use std::time::Instant;
use std::{fs, process};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The milliseconds that each piece of work took.
#[derive(Default)]
struct Clock(Vec<(&'static str, f64)>);

impl Clock {
    async fn time<T>(&mut self, name: &'static str, work: impl Future<Output = T>) -> T {
        let start = Instant::now();
        let outcome = work.await;
        self.0.push((name, start.elapsed().as_secs_f64() * 1000.0));
        outcome
    }
}

/// A repository of source files, a folder for sessions, and a scripted model.
struct Bench {
    config: AgentConfig,
    model: ScriptedModel,
    folder: tempfile::TempDir,
}

impl Bench {
    fn new(files: usize, script: Script) -> Result<Self> {
        let (model, folder) = (ScriptedModel::start(script), tempfile::tempdir()?);
        let connected = connect(ModelConfig::at("openai-compatible/scripted", model.url()))?;
        let mut config = AgentConfig::new(connected).workspace(folder.path().join("work"));
        config.offer_questions = true;
        let bench = Self { config, model, folder };
        let source: String = (0..50).map(|line| format!("let value_{line} = old({line});\n")).collect();
        for file in 0..files {
            let folder = bench.workspace().join(format!("src/part{}", file / 20));
            fs::create_dir_all(&folder)?;
            fs::write(folder.join(format!("file{file}.rs")), format!("// {file}\n{source}"))?;
        }
        bench.shell("git init -q; git config user.name Bench; git config user.email bench@example.com")?;
        bench.shell("git add .; git -c gc.auto=0 commit -qm Start")?;
        Ok(bench)
    }

    fn workspace(&self) -> PathBuf {
        self.folder.path().join("work")
    }

    fn shell(&self, script: &str) -> Result {
        assert!(process::Command::new("sh").args(["-ec", script]).current_dir(self.workspace()).status()?.success());
        Ok(())
    }

    /// A new agent over the same sessions, as in a later process.
    fn agent(&self) -> Agent {
        let journals = JsonFileSessionJournal::in_directory(self.folder.path().join("sessions"));
        local_runtime(journals).agent(self.config.clone())
    }
}

fn edit_every_file(word: &str) -> String {
    format!("sed -i \"s/old(7)/{word}(7)/\" src/*/*.rs")
}

fn done() -> Step {
    say("Done.")
}

async fn answered(session: Session) -> Result<Session> {
    assert_eq!(session.wait().await?.outcome, Outcome::Completed);
    Ok(session)
}

async fn run(agent: &Agent) -> Result<Session> {
    answered(agent.run("Go").await?).await
}

async fn until(session: &Session, condition: impl Fn(&State) -> bool) {
    let mut events = session.subscribe(0);
    while !session.read(&condition) && events.next().await.is_some() {}
}

fn first_message(session: &Session) -> u64 {
    session.records().iter().find(|record| matches!(record.event, Event::UserMessage(_))).map_or(0, |it| it.seq)
}

async fn review(times: usize, clock: &mut Clock) -> Result {
    let count = 300 * times;
    let bench = Bench::new(count, Script::new().agent("Go", [bash(&edit_every_file("new")), done(), done()]))?;
    let (agent, all) = (bench.agent(), Scope::default());
    let session = clock.time("A run whose command edits 300 files", run(&agent)).await?;
    let changes = clock.time("`changes`", session.changes(all)).await?;
    assert_eq!(changes.added, count);
    let (path, revision) = (changes.files[0].path.clone(), changes.files[0].revision);
    assert!(!clock.time("`diff_page` of one", session.diff_page(all, &path, 0)).await?.rows.is_empty());
    assert_eq!(clock.time("`blame` of one", session.blame(&path, None)).await?.runs.len(), 3);
    let (id, text) = ("1".into(), "Why?".into());
    let comment = Comment { id, path: path.clone(), line: None, code: "".into(), tool_call_id: None, text };
    clock.time("`send_comments`", session.send_comments(vec![comment])).await?;
    session.wait().await?;
    let revert = Revert { scope: all, path, revision, hunk: None };
    clock.time("`revert_file`", session.revert_file(revert)).await?;
    let files = clock.time("`preview_commit`", session.preview_commit(all)).await?.files;
    assert_eq!(files.len(), count - 1);
    clock.time("`commit`", session.commit(MakeCommit { message: "Renew".into(), files })).await?;
    let rewind = Rewind { files: true, ..Rewind::new(first_message(&session)) };
    assert_eq!(clock.time("`rewind`", session.rewind(rewind)).await?.changes.len(), count - 1);
    agent.shutdown().await;
    Ok(())
}

async fn long_session(times: usize, clock: &mut Clock) -> Result {
    let writes = (0..1000 * times).map(|at| write(&format!("{at}.txt"), "Text")).fold(Step::default(), Step::and);
    let bench = Bench::new(1, Script::new().agent("Go", [writes, done()]).summary(say("It wrote files.")))?;
    let earlier = bench.agent();
    let id = run(&earlier).await?.id().clone();
    earlier.shutdown().await;
    let agent = bench.agent();
    let session = clock.time("`agent.session` of 1,000 steps", agent.session(&id)).await?;
    let replay = async {
        let mut events = session.subscribe(0).until_idle();
        while events.next().await.is_some() {}
    };
    clock.time("`subscribe`, to its end", replay).await;
    let compact = async { session.compact("").await.and(session.wait().await) };
    assert_eq!(clock.time("`compact`", compact).await?.outcome, Outcome::Completed);
    agent.shutdown().await;
    Ok(())
}

async fn batch(times: usize, clock: &mut Clock) -> Result {
    let count = 300 * times;
    let reply = |seen: &braid_testkit::Seen| match seen.turn {
        0 => write(&format!("{}.txt", fastrand::u64(..)), "Text"),
        _ => done(),
    };
    let bench = Bench::new(1, Script::new().answer(reply))?;
    let agent = bench.agent();
    let session = agent.create(bench.config.defaults()).await?;
    let items = Some((0..count).map(|item| json!(item)).collect());
    let (description, prompt) = ("Notes".into(), "Write a note on {item}".into());
    let request = StartBatch { description, prompt, items, unattended: true, ..StartBatch::default() };
    let work = async {
        let id = session.start_batch(request).await?;
        session.wait().await.map(|_| id)
    };
    let id = clock.time("`start_batch` of 300 items that each write a file, to its end", work).await?;
    let rows = clock.time("`batch_rows`", session.batch_rows(id, RowsFormat::Jsonl)).await?;
    assert_eq!(String::from_utf8(rows)?.matches("Done.").count(), count);
    assert!(clock.time("`undo` of the batch", session.undo(Undo::new(id))).await?.changes.len() >= count);
    assert!(clock.time("`redo`", session.redo(Undo::new(id))).await?.changes.len() >= count);
    agent.shutdown().await;
    Ok(())
}

async fn attempts(times: usize, clock: &mut Clock) -> Result {
    let count = 100 * times;
    let bench = Bench::new(count, Script::new().agent("Renew", [bash(&edit_every_file("new$SRANDOM")), done()]))?;
    let agent = bench.agent();
    let session = agent.create(bench.config.defaults()).await?;
    let request = StartAttempts { prompt: "Renew".into(), attempts: Some(3), ..StartAttempts::default() };
    let work = async {
        let id = session.start_attempts(request).await?;
        session.wait().await.map(|_| id)
    };
    let CallId(group) = clock.time("`start_attempts`: three that each edit 100 files", work).await?;
    assert_eq!(clock.time("`keep`", session.keep(Keep::new(CallId(group + 1)))).await?.changes.len(), count);
    agent.shutdown().await;
    Ok(())
}

async fn conflicts(times: usize, clock: &mut Clock) -> Result {
    let count = 20 * times;
    let isolated = call("task", json!({ "description": "Apart", "prompt": "Apart", "isolation": "worktree" }));
    let apart = [bash(&edit_every_file("theirs")), done().gate("end")];
    let bench = Bench::new(count, Script::new().agent("Go", [isolated, done()]).agent("Apart", apart))?;
    let agent = bench.agent();
    let session = agent.run("Go").await?;
    bench.model.reached("end").await;
    bench.shell(&edit_every_file("mine"))?;
    bench.model.release("end");
    let session = clock.time("A merge with 20 conflicts", answered(session)).await?;
    let task = session.read(|state| state.sub_agents[0]);
    let mut files = clock.time("`conflicts`", session.conflicts(task)).await?.files;
    assert_eq!(files.len(), count);
    let file = files.remove(0);
    let (path, revision) = (file.path, file.revision);
    let resolve = Resolve { sub_agent_task_id: task, path, revision, choice: Choice::SubAgent, text: None };
    clock.time("`resolve` of one", session.resolve(resolve)).await?;
    agent.shutdown().await;
    Ok(())
}

async fn questions(times: usize, clock: &mut Clock) -> Result {
    let count = 20 * times;
    let tasks = (0..count).fold(Step::default(), |step, _| step.task("Paint", "Paint"));
    let ask = call("ask_user", json!({ "question": "Which colour?" }));
    let mut bench = Bench::new(1, Script::new().agent("Go", [tasks, done()]).agent("Paint", [ask, done()]))?;
    bench.config.max_parallel = count;
    let agent = bench.agent();
    let session = agent.run("Go").await?;
    until(&session, |state| state.pending_approvals.len() == count).await;
    let decline_all = async {
        for id in session.read(|state| state.pending_approvals.clone()) {
            session.decide(id, Verdict::Reject.into()).await?;
        }
        answered(session).await
    };
    clock.time("`decide` on 20 questions in turn, to the answer", decline_all).await?;
    agent.shutdown().await;
    Ok(())
}

async fn process_and_paths(times: usize, clock: &mut Clock) -> Result {
    let command = format!("seq {}; echo $((6 * 7)) done; sleep 600", 100_000 * times);
    let start = call("bash", json!({ "command": command, "run_in_background": true }));
    let bench = Bench::new(2000 * times, Script::new().agent("Go", [start, bash("sleep 1"), done(), done()]))?;
    let agent = bench.agent();
    let found = agent.find_paths(bench.config.defaults(), "file1234", 10);
    assert!(clock.time("`find_paths` among 2,000 files", found).await?[0].ends_with("/file1234.rs"));
    let session = run(&agent).await?;
    let log = clock.time("`process_log` of 100,000 lines", async { session.process_log(CallId(1), 0) }).await?;
    assert!(log.text.ends_with("42 done\n"));
    clock.time("`stop_process`", session.stop_process(CallId(1))).await?;
    agent.shutdown().await;
    Ok(())
}

async fn measure(times: usize) -> Result<Clock> {
    let mut clock = Clock::default();
    review(times, &mut clock).await?;
    long_session(times, &mut clock).await?;
    batch(times, &mut clock).await?;
    attempts(times, &mut clock).await?;
    conflicts(times, &mut clock).await?;
    questions(times, &mut clock).await?;
    process_and_paths(times, &mut clock).await?;
    Ok(clock)
}

#[tokio::main]
async fn main() -> Result {
    ExperimentalWarning::silence();
    let (usual, large) = (measure(1).await?, measure(10).await?);
    println!("| Milliseconds | As stated | Ten times the size |\n|---|--:|--:|");
    for ((name, usual), (_, large)) in usual.0.into_iter().zip(large.0) {
        println!("| {name} | {usual:.1} | {large:.1} |");
    }
    Ok(())
}
