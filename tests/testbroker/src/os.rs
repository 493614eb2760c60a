//! The system calls that differ between Linux and macOS.

use std::io;
use std::net::{TcpListener, TcpStream};
#[cfg(target_os = "linux")]
use std::os::fd::AsRawFd;

use crate::log::FileSlice;

/// Writes `slice` to `socket` with no copy through this process.
#[cfg(target_os = "linux")]
pub fn send_file(socket: &TcpStream, slice: &FileSlice) -> io::Result<()> {
    let mut position = slice.position as libc::off_t;
    let end = position + slice.len as libc::off_t;
    while position < end {
        let (to, from, left) = (socket.as_raw_fd(), slice.file.as_raw_fd(), end - position);
        // SAFETY: both descriptors are open, and `position` outlives the call.
        let error = match unsafe { libc::sendfile(to, from, &mut position, left as usize) } {
            1.. => continue,
            0 => io::ErrorKind::UnexpectedEof.into(),
            _ => io::Error::last_os_error(),
        };
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn send_file(mut socket: &TcpStream, slice: &FileSlice) -> io::Result<()> {
    io::Write::write_all(&mut socket, &slice.load()?)
}

/// Where BBR is the system's default, it paces even loopback traffic, at a cost in speed and CPU.
/// Accepted sockets inherit the listener's algorithm, and a refusal only leaves the default.
#[cfg(target_os = "linux")]
pub fn avoid_pacing(listener: &TcpListener) {
    let algorithm = b"reno";
    // SAFETY: the descriptor is open, and the pointer and length describe `algorithm`.
    unsafe {
        libc::setsockopt(
            listener.as_raw_fd(),
            libc::IPPROTO_TCP,
            libc::TCP_CONGESTION,
            algorithm.as_ptr().cast(),
            algorithm.len() as libc::socklen_t,
        );
    }
}

#[cfg(not(target_os = "linux"))]
pub fn avoid_pacing(_: &TcpListener) {}

/// Every partition holds a file open, and the usual soft limit is 1024 on Linux and 256 on macOS.
pub fn raise_open_file_limit() {
    // macOS reports no hard limit, yet may refuse more than its `OPEN_MAX`.
    let ceiling = if cfg!(target_os = "macos") { 10_240 } else { libc::RLIM_INFINITY };
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a pointer to a live `rlimit`.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_cur.max(limit.rlim_max.min(ceiling));
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}
