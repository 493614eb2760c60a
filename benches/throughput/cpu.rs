//! The user and system CPU time of another process.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::Result;

pub fn of_process(pid: u32) -> Result<Duration> {
    if cfg!(target_os = "linux") { from_proc(Path::new(&format!("/proc/{pid}"))) } else { from_ps(pid) }
}

/// The part spent by the living threads whose names hold `name`. Only Linux tells it.
pub fn of_threads(pid: u32, name: &str) -> Result<Duration> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))?.flatten().map(|thread| thread.path());
    let named = threads.filter(|thread| fs::read_to_string(thread.join("comm")).is_ok_and(|comm| comm.contains(name)));
    Ok(named.filter_map(|thread| from_proc(&thread).ok()).sum())
}

fn from_proc(task: &Path) -> Result<Duration> {
    let stat = fs::read_to_string(task.join("stat"))?;
    // `utime` and `stime` are the 12th and 13th fields after the command, which may itself hold spaces.
    let (_, fields) = stat.rsplit_once(')').ok_or("a stat file without a command")?;
    let ticks: f64 = fields.split_whitespace().skip(11).take(2).map(str::parse::<f64>).sum::<Result<_, _>>()?;
    // SAFETY: the call only reads a constant of the system.
    let ticks_per_second = unsafe { libc::sysconf(libc::_SC_CLK_TCK) };
    Ok(Duration::from_secs_f64(ticks / ticks_per_second as f64))
}

/// macOS prints `MINUTES:SECONDS.HUNDREDTHS`.
fn from_ps(pid: u32) -> Result<Duration> {
    let output = Command::new("ps").args(["-o", "time=", "-p", &pid.to_string()]).output()?;
    let mut seconds = 0.0;
    for part in str::from_utf8(&output.stdout)?.trim().split(':') {
        seconds = seconds * 60.0 + part.parse::<f64>()?;
    }
    Ok(Duration::from_secs_f64(seconds))
}
