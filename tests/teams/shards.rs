use crate::support::Project;
use crate::teams::{model, traces, write_suite};

#[test]
fn three_shards_merged_give_the_report_of_one_run() {
    let (project, server) = (Project::new(), model());
    write_suite(&project, &server, 0..20);
    project.run("run --record").exits(0);
    project.run("accept").exits(0);
    project.edit("suites/a.yaml", "Be good", "Be worse").run("run --record --filter c1").exits(1);

    for shard in 1..=3 {
        project.run(&format!("run --shard {shard}/3 -o {shard}.json"));
    }
    for flags in ["", "--json"] {
        let merged = project.run(&format!("merge 3.json 1.json 2.json {flags}")).exits(1);
        assert_eq!(merged.stdout, project.run(&format!("run {flags}")).exits(1).stdout);
    }
    project.run("merge 1.json 2.json").exits(2).says("shard 3/3 is missing");
}

#[test]
fn shards_recorded_on_separate_machines_merge_and_replay() {
    let (project, server) = (Project::new(), model());
    write_suite(&project, &server, 0..12);
    for shard in 1..=3 {
        let machine = Project::new();
        write_suite(&machine, &server, 0..12);
        machine.run(&format!("run --record --shard {shard}/3")).exits(0);
        project.write(&format!("{shard}.db"), &machine.files()["traces/a.db"]);
    }
    assert_eq!(server.take().len(), 12);
    project.run("merge 1.db 2.db").exits(2).says("--db");
    project.run("merge --db traces/a.db 1.db 2.db 3.db").exits(0).says("Added 12 traces");
    project.run("merge --db traces/a.db 1.db").exits(0).says("Added 0 traces");
    project.run("run").exits(0);
    assert_eq!((traces(&project), server.count()), (12, 0));
}

#[test]
fn a_case_keeps_its_shard_as_cases_are_added() {
    let (project, server) = (Project::new(), model());
    write_suite(&project, &server, 10..20);
    project.run("run --record --shard 2/3").exits(0);
    let before = server.take().len();
    write_suite(&project, &server, 0..30);
    let results = project.run("run --shard 2/3 --json").exits(3).json();
    let passed =
        results["results"][0]["trials"].as_array().unwrap().iter().filter(|trial| trial["status"] == "pass");
    assert_eq!(passed.count(), before);
}
