//! Bad input exits 2 and names its place, before any paid call.

use crate::run::desk::*;

#[test]
fn a_faulty_suite_is_named_by_its_line() {
    for (old, new, cause) in [
        ("params: { temperature: 0 }", "params: { temperature: 0 }}", ""),
        ("params:", "parmas:", "params"),
        ("contains: Done", "contians: Done", "contains"),
        ("contains: Done", "regex: '(Done'", "unclosed"),
        ("name: second", "name: first", "first"),
        ("file: prompt.md", "file: absent.md", "absent.md"),
        ("contains: Done", "command: [python3, absent.py]", "absent.py"),
        ("contains: Done", "not: [{ contains: A }, { contains: B }]", "a single value"),
        ("model: scripted/model", "model: scriptd/model", "scripted"),
    ] {
        let desk = Desk::new();
        let line = desk.read(SUITE).lines().position(|line| line.contains(old)).unwrap() + 1;
        desk.edit(SUITE, old, new);
        let ran = desk.run("run --record").exits(2).says(&format!("desk.yaml:{line}")).says(cause);
        assert_eq!((desk.bought().as_str(), ran.stdout.as_str()), ("", ""));
        assert!(!desk.path("traces").exists());
    }
}

#[test]
fn a_fault_in_a_later_suite_stops_the_earlier_one_too() {
    let desk = Desk::new();
    desk.write("suites/zebra.yaml", desk.server.suite("cases: [{ name: unchecked, input: A }]"));
    desk.run("run --record").exits(2).says("zebra.yaml:4");
    assert_eq!(desk.bought(), "");
}

#[test]
fn nothing_to_run_is_not_green() {
    let desk = Desk::recorded();
    desk.run("run --filter nothing-like-it").exits(2).says("nothing-like-it");
    desk.run("run suites/absent.yaml").exits(2).says("absent.yaml");
    desk.write("empty/readme.txt", "").run("run empty").exits(2).says("empty");
    desk.run("run --trials 0").exits(2);
    desk.run("run --jobs 0").exits(2);
}

#[test]
fn a_file_that_is_no_trace_file_is_named_and_untouched() {
    let desk = Desk::recorded();
    let whole = desk.files().remove(TRACES).unwrap();
    let foreign = rusqlite::Connection::open(desk.path("foreign.db")).unwrap();
    foreign.execute_batch("CREATE TABLE customers (name TEXT)").unwrap();
    let pointer =
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 4096\n", "a".repeat(64));
    let mut newer = whole.clone();
    newer[60..64].copy_from_slice(&99_u32.to_be_bytes());
    for (content, cause) in [
        (b"not a database at all".to_vec(), ""),
        (whole[..50].to_vec(), "damaged"),
        (desk.files().remove("foreign.db").unwrap(), ""),
        (pointer.into_bytes(), "LFS"),
        (newer, "format 99"),
    ] {
        desk.write(TRACES, &content);
        for line in ["run", "run --record", "run --rerecord", "accept", "list"] {
            desk.run(line).exits(2).says("desk.db").says(cause);
            assert!(desk.files()[TRACES] == content, "`{line}` changed the file");
        }
        assert_eq!(desk.bought(), "");
    }
}

#[test]
fn a_baseline_with_a_merge_conflict_is_refused_before_any_call() {
    let desk = Desk::recorded();
    desk.write(BASELINE, format!("<<<<<<< ours\n{}=======\n>>>>>>> theirs\n", desk.read(BASELINE)));
    desk.run("run --rerecord").exits(2).says("desk.snap");
    assert_eq!(desk.bought(), "");
}

#[test]
fn a_tool_whose_script_is_missing_buys_nothing() {
    let desk = Desk::new();
    desk.book_with("[python3, tools/absent.py]");
    desk.run("run --record").exits(2).says("absent.py: it does not exist");
    assert_eq!(desk.bought(), "");
}
