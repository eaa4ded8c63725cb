//! The warning is once for each process, so each case runs in a process of its own.

use braid_engine::ExperimentalWarning;
use braid_engine::experimental::JsonFileSessionJournal;
use std::process::Command;

#[test]
fn the_warning_comes_once_unless_silenced() {
    if let Ok(case) = std::env::var("WARNING_CASE") {
        if case == "call" {
            ExperimentalWarning::silence();
        }
        assert_eq!(JsonFileSessionJournal::new("a.json").path(), "a.json");
        JsonFileSessionJournal::in_directory("sessions");
        return;
    }
    for (case, variable, warnings) in [("default", "", 1), ("variable", "0", 0), ("call", "", 0)] {
        let mut this_test = Command::new(std::env::current_exe().unwrap());
        this_test.args(["the_warning_comes_once", "--nocapture"]);
        let output = this_test.env("WARNING_CASE", case).env("BRAID_EXPERIMENTAL_WARNINGS", variable).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{stderr}");
        assert_eq!(stderr.matches("ExperimentalWarning: JsonFileSessionJournal").count(), warnings, "{case}");
    }
}
