//! Kills the server at seeded random points, and checks what the next one finds.
//!
//! `BRAID_SOAK_KILLS` sets the number of kills in each test, and `BRAID_SOAK_SEED` the seed.

mod batch;
#[cfg(target_os = "linux")]
mod files;
mod records;

use crate::fixture::Fixture;
use crate::server::id;
use braid_engine::{JournalFactory, experimental::JsonFileSessionJournal};
use braid_shared::State;

fn kills_and_seed() -> (u64, u64) {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    (number("BRAID_SOAK_KILLS", 15), number("BRAID_SOAK_SEED", 1))
}

fn state_on_disk(fixture: &Fixture, session: &str) -> State {
    braid_engine::ExperimentalWarning::silence();
    let records =
        JsonFileSessionJournal::in_directory(fixture.path("data/sessions")).read(&id(session).parse().unwrap());
    State::from_records(&records.unwrap())
}
