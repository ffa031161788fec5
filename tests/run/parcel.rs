//! The shipped parcel suite, from its real recording, as in a fresh clone with no key and no model.

use crate::support::{Answer, Project, Server};

#[test]
fn it_passes_offline_and_one_edited_word_is_one_diff() {
    let (project, server) = (Project::new(), Server::start(|_| Answer::error(400, "nothing may be asked")));
    project.copy("suites").copy("traces/parcel.db");
    let run = || project.run_with("run suites/parcel.yaml", &[("LOCAL_BASE_URL", &server.url("/v1"))]);
    let before = project.files();
    insta::assert_snapshot!("table", run().exits(0).shown());
    assert!(project.files() == before, "replay changed a file");

    project.edit("suites/prompts/parcel.md", "briefly", "fully");
    insta::assert_snapshot!("one_word", run().exits(3).shown());
    project.edit("suites/prompts/parcel.md", "fully", "briefly");
    run().exits(0);
    assert_eq!(server.count(), 0);
}
