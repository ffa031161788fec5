use crate::support::Project;

#[test]
fn the_example_suites_replay_with_no_program_and_no_folder_to_write_in() {
    for name in ["notes", "todo", "parcel-faults"] {
        let project = Project::new();
        project.copy("fixtures").copy("suites/_local.yaml").copy(&format!("traces/{name}.db"));
        project.copy(&format!("suites/{name}.yaml")).copy(&format!("suites/{name}.snap"));
        let ran = project.run_with("run --json", &[("PATH", "/nonexistent"), ("TMPDIR", "/nonexistent")]);
        assert_eq!(ran.exits(0).json()["live_calls"], 0);
    }
}
