//! A seccomp filter hands each `connect` to a thread here, which lets it go on or fails it.
//!
//! Landlock cannot do this: it tells ports apart, but not loopback from the rest.

use std::ffi::CString;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::LazyLock;
use std::{io, mem, thread};

use nix::libc;

use super::Admit;

pub(super) fn is_available() -> bool {
    static AVAILABLE: LazyLock<bool> =
        LazyLock::new(|| thread::spawn(|| filter_this_thread().is_some()).join().unwrap_or(false));
    *AVAILABLE
}

/// A filter holds for one thread and what that starts, so the program is started from a thread of its own.
pub(super) fn start<T: Send>(admit: Admit, spawn: impl FnOnce() -> T + Send) -> T {
    let runtime = tokio::runtime::Handle::current();
    let filtered = || {
        let _inside = runtime.enter();
        (filter_this_thread(), spawn())
    };
    let (listener, spawned) =
        thread::scope(|scope| scope.spawn(filtered).join()).expect("starting a program does not panic");
    if let Some(listener) = listener {
        thread::spawn(move || supervise(&listener, &admit));
    }
    spawned
}

/// `None` before Linux 5.19, and where another supervisor has this process already.
fn filter_this_thread() -> Option<OwnedFd> {
    let step = |code: u32, k: u32, jf: u8| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        // The number of the call is the first word that a filter is given.
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, libc::SYS_connect as u32, 1),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_USER_NOTIF, 0),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
        | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW
        | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    nix::sys::prctl::set_no_new_privs().ok()?;
    // SAFETY: the filter outlives the call, which returns a new descriptor or a negative number.
    unsafe {
        let listener = libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &filter);
        (listener >= 0).then(|| OwnedFd::from_raw_fd(listener as i32))
    }
}

/// Returns once every process that has the filter has ended.
fn supervise(listener: &OwnedFd, admit: &Admit) {
    let fd = listener.as_raw_fd();
    while has_request(fd) {
        // SAFETY: the request is plain numbers, and the kernel wants it zeroed.
        let mut request: libc::seccomp_notif = unsafe { mem::zeroed() };
        // SAFETY: it is of the type that this `ioctl` fills in. It fails if the caller has gone.
        if unsafe { libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut request) } != 0 {
            continue;
        }
        let is_local = |to: &SocketAddr| to.ip().is_loopback() || to.ip().is_unspecified();
        let (error, flags) = match destination(&request).filter(|to| !is_local(to) && is_tcp(&request)) {
            Some(to) if !admit(to) => (-libc::EACCES, 0),
            _ => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        };
        let answer = libc::seccomp_notif_resp { id: request.id, val: 0, error, flags };
        // SAFETY: it is of the type that this `ioctl` reads.
        unsafe { libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
    }
}

fn has_request(fd: i32) -> bool {
    let mut watched = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    // SAFETY: it is given one entry, which outlives the call.
    while unsafe { libc::poll(&mut watched, 1, -1) } < 0 {
        if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return false;
        }
    }
    watched.revents & libc::POLLIN != 0
}

/// `None` for an address of another family, and for a process that does not let its memory be read.
fn destination(request: &libc::seccomp_notif) -> Option<SocketAddr> {
    let mut bytes = [0u8; mem::size_of::<libc::sockaddr_in6>()];
    let [_, address, length, ..] = request.data.args;
    let iov_len = bytes.len().min(length as u32 as usize);
    let here = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len };
    let there = libc::iovec { iov_base: address as *mut libc::c_void, iov_len };
    // SAFETY: it writes no more than `bytes` holds, and the kernel checks the other process's address.
    unsafe { libc::process_vm_readv(request.pid as i32, &here, 1, &there, 1, 0) };
    let ip: IpAddr = match u16::from_ne_bytes([bytes[0], bytes[1]]).into() {
        libc::AF_INET => <[u8; 4]>::try_from(&bytes[4..8]).ok()?.into(),
        libc::AF_INET6 => <[u8; 16]>::try_from(&bytes[8..24]).ok()?.into(),
        _ => return None,
    };
    Some(SocketAddr::new(ip.to_canonical(), u16::from_be_bytes([bytes[2], bytes[3]])))
}

/// Programs connect a UDP socket to look up a name, or just to learn their own address.
fn is_tcp(request: &libc::seccomp_notif) -> bool {
    let socket = format!("/proc/{}/fd/{}", request.pid, request.data.args[0] as i32);
    let (socket, mut name) = (CString::new(socket).unwrap_or_default(), [0u8; 32]);
    // SAFETY: both texts end in a zero, and it writes no more than `name` holds.
    unsafe {
        libc::getxattr(
            socket.as_ptr(),
            c"system.sockprotoname".as_ptr(),
            name.as_mut_ptr().cast(),
            name.len(),
        )
    };
    name.starts_with(b"TCP") || name.starts_with(b"MPTCP")
}
