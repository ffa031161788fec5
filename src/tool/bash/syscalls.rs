//! Refuses the system calls that reach past Landlock.

use std::collections::BTreeMap;

use nix::libc::{self, c_long};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// The same on every architecture, and newer than `libc`'s tables.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;
const FILE_SETATTR: c_long = 469;

/// On x86-64, each call has a second number with this bit set.
const X32: c_long = 0x4000_0000;

#[rustfmt::skip]
const REFUSED: &[c_long] = &[
    // Any network, unix sockets included. `io_uring` can open sockets too.
    libc::SYS_socket, libc::SYS_io_uring_setup,
    // Leaving the process group, and so outliving the call.
    libc::SYS_setsid, libc::SYS_setpgid,
    // The user's keyrings and shared memory, and new privileges in a namespace.
    libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key, libc::SYS_unshare,
    libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl, libc::SYS_msgget, libc::SYS_msgsnd, libc::SYS_msgrcv,
    libc::SYS_msgctl, libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop, libc::SYS_semctl,
    // The mode, owner and attributes of a file at any path.
    libc::SYS_fchmodat, FCHMODAT2, libc::SYS_fchownat, libc::SYS_setxattr, libc::SYS_lsetxattr, SETXATTRAT,
    libc::SYS_removexattr, libc::SYS_lremovexattr, REMOVEXATTRAT, FILE_SETATTR,
];

#[cfg(target_arch = "x86_64")]
const OLDER_FORMS: &[c_long] = &[
    libc::SYS_chmod,
    libc::SYS_chown,
    libc::SYS_lchown,
    libc::SYS_utime,
    libc::SYS_utimes,
    libc::SYS_futimesat,
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_FORMS: &[c_long] = &[];

/// Root owns the system's files, which a command can open to read.
const ON_OPEN_FILES: &[c_long] =
    &[libc::SYS_fchmod, libc::SYS_fchown, libc::SYS_fsetxattr, libc::SYS_fremovexattr];

#[rustfmt::skip]
const SIGNALS: &[c_long] = &[
    libc::SYS_kill, libc::SYS_tkill, libc::SYS_tgkill, libc::SYS_rt_sigqueueinfo, libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_pidfd_send_signal,
];

/// `scopes_signals` says whether Landlock keeps signals inside the sandbox.
pub(super) fn filter(scopes_signals: bool) -> Result<BpfProgram, BackendError> {
    // SAFETY: it takes nothing and cannot fail.
    let is_root = unsafe { libc::geteuid() } == 0;
    let groups = [(REFUSED, true), (OLDER_FORMS, true), (ON_OPEN_FILES, is_root), (SIGNALS, !scopes_signals)];
    let calls = groups.into_iter().filter(|(_, applies)| *applies).flat_map(|(calls, _)| calls);
    let mut rules: Vec<_> = calls.map(|call| (*call, Vec::new())).collect();
    let when = |argument, test, value| {
        SeccompRule::new(vec![SeccompCondition::new(argument, SeccompCmpArgLen::Qword, test, value)?])
    };
    // One of a pair of datagram sockets can still send to any other.
    let datagram = libc::SOCK_DGRAM as u64;
    rules.push((libc::SYS_socketpair, vec![when(1, SeccompCmpOp::MaskedEq(datagram), datagram)?]));
    // Times may be set on an open file, as `touch` does, but not by path.
    rules.push((libc::SYS_utimensat, vec![when(1, SeccompCmpOp::Ne, 0)?]));
    let rules: BTreeMap<_, _> =
        rules.into_iter().flat_map(|(call, rule)| [(call | X32, rule.clone()), (call, rule)]).collect();
    let (refusal, arch) = (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH.try_into()?);
    SeccompFilter::new(rules, SeccompAction::Allow, refusal, arch)?.try_into()
}
