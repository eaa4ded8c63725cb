//! Agent files, skills and `AGENTS.md`, as people write and save them.

use crate::support::{Bench, assert_has, saved_forms};
use braid_shared::api::Found;
use braid_tools::{Discovery, SubAgent, discover, skill_tool};
use serde_json::json;

const REVIEWER: &str = "---
name: reviewer
description: Use it when: a change is done, as in PR #12. 审查
tools: Read, Grep, Bash
disallowedTools: [Bash]
model: haiku # cheap
maxTurns: 7
color: blue
hooks:
  PreToolUse:
    - name: not: yaml
---

Review the change.

---
Be brief.
";

fn found(bench: &Bench) -> Discovery {
    discover(&bench.root.join("work"), Some(&bench.root.join("home")))
}

fn errors(found: &[Found]) -> Vec<(&str, &str)> {
    found.iter().filter_map(|found| Some((&*found.name, &**found.error.as_ref()?))).collect()
}

fn agent(fields: &str) -> Result<SubAgent, String> {
    let bench = Bench::new();
    bench.write("work/.claude/agents/a.md", format!("---\n{fields}\n---\nWork."));
    let mut found = found(&bench);
    found.agents.pop().ok_or_else(|| errors(&found.found_agents)[0].1.to_owned())
}

#[test]
fn a_claude_code_file_reads_the_same_however_it_is_saved() {
    let expected = SubAgent {
        tools: Some(vec!["Read".into(), "Grep".into(), "Bash".into()]),
        disallowed_tools: vec!["Bash".into()],
        model: Some("haiku".into()),
        max_turns: Some(7),
        ..SubAgent::new(
            "reviewer",
            "Use it when: a change is done, as in PR #12. 审查",
            "Review the change.\n\n---\nBe brief.",
        )
    };
    for form in saved_forms(REVIEWER) {
        let bench = Bench::new();
        bench.write("work/.claude/agents/team/Review.MD", form);
        assert_eq!(found(&bench).agents, std::slice::from_ref(&expected));
    }
}

#[test]
fn fields_can_be_written_in_every_usual_way() {
    for tools in [
        "tools: Read Grep",
        "Tools: [Read, \"Grep\"]",
        "tools:\n  - Read\n  - Grep # search",
        "tools:\n- Read\n\n- Grep",
        "tools:'Read,Grep,'",
    ] {
        assert_eq!(agent(&format!("description: d\n{tools}")).unwrap().tools.unwrap(), ["Read", "Grep"], "{tools}");
    }
    for (written, read) in [
        ("\"Say: \\\"hi\\\"\"", "Say: \"hi\""),
        (">-\n  One: two\n  three", "One: two three"),
        ("|\n  One\n  two", "One\ntwo"),
        ("One\n  two: three", "One two: three"),
        ("\"Quoted\" at first: only", "\"Quoted\" at first: only"),
        ("[beta] no", "[beta] no"),
        ("Try:\n<example>\nuser: \"Hi\"\n</example>\ncolor: red", "Try: <example> user: \"Hi\" </example>"),
    ] {
        assert_eq!(agent(&format!("description: {written}")).unwrap().description, read);
    }
    let plain = SubAgent::new("a", "d", "Work.");
    assert_eq!(agent("description: d\ntools:\nmodel: inherit"), Ok(plain.clone()));
    assert_eq!(agent("description: d\ntools: []"), Ok(SubAgent { tools: Some(Vec::new()), ..plain.clone() }));
    assert_eq!(
        agent("description: d\nmax_turns: \"3\"\nisolation: worktree"),
        Ok(SubAgent { max_turns: Some(3), worktree: true, ..plain })
    );
}

#[test]
fn a_field_that_cannot_be_understood_names_its_line() {
    assert_has(&agent("description: d\nmaxTurns: many").unwrap_err(), "line 3: `maxTurns` must be a whole number");
    assert_has(&agent("description: d\ndisallowedTools: [Bash").unwrap_err(), "line 3: `disallowedTools` must be");
    assert_has(&agent("tools: Read\ndescription: d\ntools: Bash").unwrap_err(), "line 4: `tools` is given twice");
    assert_has(&agent("name: n").unwrap_err(), "needs a `description:`");
}

#[test]
fn lists_of_tools_may_use_claude_codes_names() {
    let all = ["read_file", "write_file", "edit_file", "ls", "glob", "bash", "web_fetch", "mcp__a__x", "mcp__ab__x"];
    let allowed = |fields: &str| {
        let agent = agent(&format!("description: d\n{fields}")).unwrap();
        all.into_iter().filter(|tool| agent.allows(tool)).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(allowed("tools: Read, LS, Glob, WebFetch, NotebookEdit"), "read_file ls glob web_fetch");
    assert_eq!(allowed("tools: MultiEdit, write_file, mcp__a"), "write_file edit_file mcp__a__x");
    assert_eq!(allowed("tools: Read, Bash(git log:*, git diff:*)"), "read_file");
    assert_eq!(allowed("tools: *\ndisallowed-tools: Write, Edit, Bash(rm *), mcp__*"), "read_file ls glob web_fetch");
}

#[test]
fn a_broken_file_is_reported_and_the_nearest_definition_wins() {
    let bench = Bench::new();
    let define = |path, prompt| bench.write(path, format!("---\ndescription: d\n---\n{prompt}"));
    define("home/.claude/agents/a.md", "home");
    define("home/.braid/agents/b.md", "home");
    define("work/.braid/agents/a.md", "work");
    bench.write("work/.braid/agents/huge.md", "x".repeat(300_000));
    bench.write("work/.braid/agents/latin.md", b"---\ndescription: caf\xe9\n---\n");
    bench.write("work/.braid/agents/open.md", "---\ndescription: d\n");
    bench.write("work/.braid/agents/notes.txt", "");
    let found = found(&bench);
    assert_eq!(found.agents, [SubAgent::new("a", "d", "work"), SubAgent::new("b", "d", "home")]);
    let shadowed = format!("Not used: {}/work/.braid/agents/a.md has the same name.", bench.root.display());
    assert_eq!(
        errors(&found.found_agents),
        [
            ("huge", "Not used: it is larger than 256 KiB; shorten it."),
            ("latin", "Not used: it is not UTF-8 text; save it as UTF-8."),
            ("open", "Not used: its front matter has no closing line of `---`."),
            ("a", &shadowed),
        ]
    );
}

#[test]
fn instructions_come_from_the_user_and_then_the_workspace() {
    for form in saved_forms("Use tabs.\n") {
        let bench = Bench::new();
        bench.write("home/.braid/AGENTS.md", "Be brief.");
        bench.write("work/CLAUDE.md", form);
        bench.link("work/agents.md", "work/CLAUDE.md");
        let expected = "# The user's own AGENTS.md\n\nBe brief.\n\n# The workspace's AGENTS.md\n\nUse tabs.";
        assert_eq!(found(&bench).instructions, expected);
    }
}

#[test]
fn links_out_of_the_workspace_are_not_read_but_the_users_own_are() {
    let bench = Bench::new();
    bench.write("private/x/SKILL.md", "---\ndescription: private\n---\n");
    bench.write("work/keys/config.toml", "---\ndescription: private\n---\n");
    bench.link("work/AGENTS.md", "private/x/SKILL.md");
    bench.link("work/.braid/agents/a.md", "private/x/SKILL.md");
    bench.link("work/.braid/agents/b.md", "work/keys/config.toml");
    bench.link("work/.braid/agents/team", "private/x");
    bench.link("work/.claude/agents", "private/x");
    bench.link("work/.claude/skills/x", "private/x");
    bench.link("home/.claude/skills/mine", "private/x");
    let found = found(&bench);
    assert_eq!((found.agents.len(), found.instructions.as_str()), (0, ""));
    assert_eq!(found.skills.iter().map(|skill| &skill.name).collect::<Vec<_>>(), ["mine"]);
    let refused = [errors(&found.found_agents), errors(&found.found_skills)].concat();
    assert_eq!(
        refused.iter().map(|(name, _)| *name).collect::<Vec<_>>(),
        ["a", "b", ".claude/agents", "AGENTS.md", "x"]
    );
    refused.iter().for_each(|(_, error)| assert_has(error, "it is a link"));
}

#[tokio::test]
async fn a_skill_is_listed_by_description_and_loaded_with_its_files_on_demand() {
    let bench = Bench::new();
    assert!(skill_tool(found(&bench).skills).is_none());
    bench.write("home/.claude/skills/pdf/SKILL.md", "---\nname: forms\ndescription: Fills in: PDFs\n---\nSee more.\n");
    bench.write("home/.claude/skills/pdf/docs/more.md", "More.");
    bench.write("home/diary.md", "Private.");
    let tool = skill_tool(found(&bench).skills).unwrap();
    assert!(tool.description().ends_with("Skills:\n- forms: Fills in: PDFs"));

    let told = |arguments| bench.told(&*tool, arguments);
    let loaded = told(json!({"name": "forms"})).await;
    assert!(loaded.starts_with("See more.\n\n") && loaded.ends_with(": docs/more.md"), "{loaded}");
    assert_eq!(told(json!({"name": "forms", "file": "docs/more.md"})).await, "More.");
    assert_has(&told(json!({"name": "forms", "file": "../../../diary.md"})).await, "leads out of");
    assert_has(&told(json!({"name": "pdf"})).await, "`pdf` is none of forms");
}

#[tokio::test]
async fn a_skill_does_not_reveal_what_the_file_tools_hide() {
    let bench = Bench::new();
    bench.write("work/SKILL.md", "---\ndescription: d\n---\n");
    bench.write("work/keys/key.txt", "a key");
    bench.link("work/.braid/skills/all", "work");
    let tool = skill_tool(found(&bench).skills).unwrap();
    assert!(bench.call(&*tool, json!({"name": "all", "file": "keys/key.txt"})).await.is_err());
}
