//! Every path and address here is one that the test made.

use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use serde_json::json;

use crate::support::Project;
use crate::tools::scripted::{CASE, ScriptedCalls};

fn shell(options: &str, commands: &[String]) -> ScriptedCalls {
    let arguments: Vec<_> =
        commands.iter().map(|command| json!({ "command": command }).to_string()).collect();
    let calls: Vec<_> = arguments.iter().map(|arguments| ("bash", arguments.as_str())).collect();
    let suite =
        format!("workspace: {{ files: {{ a.txt: one }} }}\ntools: [{{ builtin: bash{options} }}]\n{CASE}");
    ScriptedCalls::new(&suite, &calls)
}

/// Asks the kernel rather than the binary, so that a sandbox that wrongly refuses is a failure.
fn has_landlock() -> bool {
    #[cfg(target_os = "linux")]
    {
        use landlock::{ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr};
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        strict.handle_access(AccessFs::from_all(ABI::V3)).is_ok()
    }
    #[cfg(not(target_os = "linux"))]
    false
}

/// The results of a confined run, or `None` once it has refused as it must on this system.
fn confined(scripted: &ScriptedCalls) -> Option<Vec<String>> {
    let ran = scripted.project.run_with("run --record", &[("SHOP_CREDENTIAL", "hush")]);
    if !has_landlock() {
        ran.exits(3).says("`bash` cannot be confined here").says("sandbox: false");
        return None;
    }
    ran.exits(0);
    scripted.replay("run").exits(0);
    Some(scripted.results())
}

#[test]
fn ordinary_work_runs_in_the_workspace() {
    let commands = [
        "mkdir d && cp a.txt d/b && touch d/c && mv d/c e && cat >f <<EOF\n乙\nEOF",
        "pwd; ls; sort <(cat f) 2>/dev/null; echo \"$HOME/d\"; cat d/b",
        "echo so far; cat absent",
    ];
    let Some(results) = confined(&shell("", &commands.map(String::from))) else { return };
    let failed = "The tool exited with code 1: so far\ncat: absent: No such file or directory";
    assert_eq!(results, ["The command printed nothing.", ".\na.txt\nd\ne\nf\n乙\nd\none", failed]);
}

#[test]
fn nothing_outside_the_workspace_is_reached() {
    let outside = Project::new();
    outside.write("private", "hush");
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let unix = UnixListener::bind(outside.path("socket")).unwrap();
    let [private, new, socket] =
        ["private", "new", "socket"].map(|name| outside.path(name).display().to_string());
    let mode = || outside.path("private").metadata().unwrap().permissions().mode();
    let mode_before = mode();
    let attempts = [
        format!("cat {private}"),
        format!("ln -s {private} link; cat link"),
        format!("echo x >{new}"),
        format!(": >{private}"),
        format!("rm {private}"),
        format!("chmod 777 {private}"),
        format!("echo x >/dev/tcp/127.0.0.1/{}", tcp.local_addr().unwrap().port()),
        format!("echo x >/dev/udp/127.0.0.1/{}", udp.local_addr().unwrap().port()),
        format!(
            "perl -MSocket -e 'socket(S, AF_UNIX, SOCK_STREAM, 0) and connect(S, pack_sockaddr_un(\"{socket}\")) or die $!'"
        ),
        "cat /proc/$PPID/environ".into(),
        "kill -0 $PPID".into(),
        "setsid -w true".into(),
    ];
    let mut commands = attempts.map(|attempt| format!("({attempt}) || echo refused")).to_vec();
    commands.push("env".into());
    let Some(mut results) = confined(&shell("", &commands)) else { return };
    assert!(results.iter().all(|result| !result.contains("hush")), "{results:#?}");
    results.pop();
    for result in results {
        let is_denied = result.contains("Permission denied") || result.contains("Operation not permitted");
        assert!(is_denied && result.ends_with("refused"), "{result}");
    }
    assert_eq!((outside.read("private").as_str(), mode()), ("hush", mode_before));
    tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).and(unix.set_nonblocking(true)).unwrap();
    assert!(tcp.accept().is_err() && udp.recv(&mut [0; 8]).is_err() && unix.accept().is_err());
}

#[test]
fn without_the_sandbox_it_reaches_outside_and_still_gets_no_keys() {
    let outside = Project::new();
    outside.write("shared", "open");
    let command = format!("cat {}; echo \"[$SHOP_CREDENTIAL]\"", outside.path("shared").display());
    let scripted = shell(", sandbox: false", &[command]);
    scripted.project.run_with("run --record", &[("SHOP_CREDENTIAL", "hush")]).exits(0);
    assert_eq!(scripted.results(), ["open[]"]);
}
