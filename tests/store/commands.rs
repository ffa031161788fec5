//! What each command does with a damaged trace file, through the real binary.

use crate::support::{Answer, Project, Server};

/// Each of the cases `a` and `b` has a pack of its own, and that of `a` has a flipped bit.
fn damaged() -> (Project, Server) {
    let (project, server) = (Project::new(), Server::start(|_| Answer::text("done")));
    let cases = "expect: [{ equals: done }]\ncases: [{ name: a, input: One. }, { name: b, input: Two. }]";
    project.write("suites/s.yaml", server.suite(cases));
    project.run("run --record --filter s/a").exits(0);
    project.run("run --record").exits(0);
    assert_eq!(server.take().len(), 2);
    project.write("intact.db", &project.files()["traces/s.db"]);
    let file = rusqlite::Connection::open(project.path("traces/s.db")).unwrap();
    let mut data: Vec<u8> =
        file.query_row("SELECT data FROM packs WHERE id = 1", [], |row| row.get(0)).unwrap();
    data[100] ^= 1;
    file.execute("UPDATE packs SET data = ? WHERE id = 1", [data]).unwrap();
    (project, server)
}

#[test]
fn only_the_lost_recording_is_missing_and_bought_again() {
    let (project, server) = damaged();
    insta::assert_snapshot!(project.run("run").exits(3).shown());
    project.run("accept").exits(3);
    project.run("run --record").exits(0).says("s/a [").says("is recorded again");
    assert_eq!(server.take().iter().map(|seen| seen.input()).collect::<Vec<_>>(), ["One."]);
    project.run("run").exits(0).never_says("damage");

    let damaged = project.files().remove("traces/s.db").unwrap();
    project.run("prune --yes").exits(0).says("its bytes are kept in");
    assert!(project.files().iter().any(|(name, bytes)| name.ends_with(".damaged") && *bytes == damaged));
    project.run("list").exits(0).never_says("damage");
}

#[test]
fn readers_use_what_is_intact_and_name_the_rest() {
    let (project, _server) = damaged();
    let lost = "trial 1) is lost to damage";
    project.run("list").exits(0).says("s/b").says(lost);
    project.run("list --text Two").exits(0).says("s/b").says(lost);
    project.run("show s/b").exits(0).says("Two.");
    project.run("show s/a").exits(2).says("pack 1 is altered");
    project.run("dump traces/s.db").exits(0).says("Two.").says(lost);
    project.run("run -o report.html").exits(3);
    project.run("export --all -o all.jsonl").exits(3).says("Exported 1 trace").says(lost);
    project.run("import all.jsonl --db imported.db").exits(0);
    project.run("list --db imported.db").exits(0).says(lost);
    project.run("merge --db rescued.db traces/s.db").exits(0).says("Added 1 trace").says(lost);
}

#[test]
fn an_intact_copy_restores_what_was_lost() {
    let (project, _server) = damaged();
    project.run("merge --db traces/s.db intact.db").exits(0).says("Added 1 trace");
    project.run("run").exits(0);

    let (project, _server) = damaged();
    project.run("export --all --db intact.db -o all.jsonl").exits(0);
    project.run("import all.jsonl --db traces/s.db").exits(0);
    project.run("run").exits(0);
}

#[test]
fn one_bad_file_hides_no_other() {
    let (project, _server) = damaged();
    project.write("traces/bad.db", "not a database");
    project.run("list").exits(3).says("s/b").says("bad.db: this is not a trace file");
    project.run("show s/b").exits(0).says("Two.");
    project.run("export --all -o traces/bad.db").exits(2);
}
