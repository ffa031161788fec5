//! Confines a command to its workspace with Landlock.

use std::error::Error;
use std::io;
use std::path::Path;

use caps::CapSet;
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use nix::libc;
use tokio::process::Command;

use super::syscalls;
use crate::upstream::Environment;

/// The first Landlock version that keeps a file from being truncated.
const NEEDED: ABI = ABI::V3;

/// Keeps a runaway command from filling the disk before its time is up.
const MAX_FILE_BYTES: libc::rlim_t = 256 << 20;

/// Not the whole of `/usr` and `/etc`, which also hold projects and credentials.
#[rustfmt::skip]
const READABLE: &[&str] = &[
    "/bin", "/sbin", "/lib", "/lib32", "/lib64",
    "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/include", "/usr/share",
    "/usr/local/bin", "/usr/local/lib", "/usr/local/libexec", "/usr/local/include", "/usr/local/share",
    "/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/nsswitch.conf", "/etc/passwd", "/etc/group",
    "/etc/ssl/openssl.cnf", "/dev/zero", "/dev/random", "/dev/urandom",
];

pub(super) fn confine(
    command: &mut Command,
    workspace: &Path,
    environment: &Environment,
) -> Result<(), Box<dyn Error>> {
    let home = environment.get("HOME").and_then(|home| Path::new(home).canonicalize().ok());
    if home.is_some_and(|home| READABLE.iter().any(|folder| home.starts_with(folder))) {
        return Err("the home folder is among the system's programs".into());
    }
    let files = || {
        Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(NEEDED))
    };
    let lacking = |_: RulesetError| "this kernel has no Landlock, or too old a one";
    let (ruleset, scopes_signals) = match files().map_err(lacking)?.scope(Scope::Signal) {
        Ok(ruleset) => (ruleset, true),
        Err(_) => (files()?, false),
    };
    let devices = AccessFs::MakeChar | AccessFs::MakeBlock;
    let ruleset = ruleset
        .create()?
        .add_rules(path_beneath_rules(READABLE, AccessFs::from_read(NEEDED)))?
        .add_rules(path_beneath_rules(["/dev/null"], AccessFs::from_file(NEEDED)))?
        .add_rule(PathBeneath::new(PathFd::new(workspace)?, AccessFs::from_all(NEEDED) & !devices))?;
    let (mut ruleset, filter) = (Some(ruleset), syscalls::filter(scopes_signals)?);
    // SAFETY: between fork and exec, `restrict` makes only system calls, on what was prepared above.
    unsafe {
        command.pre_exec(move || restrict(ruleset.take(), &filter).ok_or_else(io::Error::last_os_error))
    };
    Ok(())
}

fn restrict(ruleset: Option<RulesetCreated>, filter: seccompiler::BpfProgramRef<'_>) -> Option<()> {
    // With `no_new_privs` set, even root cannot regain the dropped capabilities.
    caps::clear(None, CapSet::Permitted).ok()?;
    for (resource, bytes) in [(libc::RLIMIT_FSIZE, MAX_FILE_BYTES), (libc::RLIMIT_CORE, 0)] {
        // SAFETY: the limit outlives the call. It fails only where the limit is lower already.
        unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: bytes, rlim_max: bytes }) };
    }
    ruleset?.restrict_self().ok()?;
    seccompiler::apply_filter(filter).ok()
}
