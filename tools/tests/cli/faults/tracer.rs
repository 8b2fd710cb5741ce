//! Runs the unmodified program under ptrace, and lets a test decide what becomes of each system
//! call. All its threads are traced, and none of its children.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Output};

use libc::{c_uint, pid_t, user_regs_struct};

use crate::support::Ran;

/// What a call does, which decides how it can go wrong.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Moves bytes through a descriptor, perhaps fewer than asked for.
    Transfer,
    /// Acts on a descriptor.
    Descriptor,
    /// Sleeps, until a signal comes perhaps.
    Wait,
    Other,
}

const CALLS: [(i64, &str, Kind); 30] = [
    (libc::SYS_read, "read", Kind::Transfer),
    (libc::SYS_pread64, "pread", Kind::Transfer),
    (libc::SYS_write, "write", Kind::Transfer),
    (libc::SYS_pwrite64, "pwrite", Kind::Transfer),
    (libc::SYS_splice, "splice", Kind::Transfer),
    (libc::SYS_fsync, "sync", Kind::Descriptor),
    (libc::SYS_fdatasync, "sync", Kind::Descriptor),
    (libc::SYS_flock, "lock", Kind::Descriptor),
    (libc::SYS_fchmod, "chmod", Kind::Descriptor),
    (libc::SYS_fchown, "chown", Kind::Descriptor),
    (libc::SYS_utimensat, "utime", Kind::Descriptor),
    (libc::SYS_getdents64, "readdir", Kind::Descriptor),
    (libc::SYS_io_uring_enter, "ring_enter", Kind::Wait),
    (libc::SYS_ppoll, "poll", Kind::Wait),
    (libc::SYS_waitid, "wait", Kind::Wait),
    (libc::SYS_wait4, "reap", Kind::Wait),
    (libc::SYS_io_uring_setup, "ring_setup", Kind::Other),
    (libc::SYS_openat, "open", Kind::Other),
    (libc::SYS_open, "open", Kind::Other),
    (libc::SYS_statx, "stat", Kind::Other),
    (libc::SYS_mkdir, "mkdir", Kind::Other),
    (libc::SYS_rename, "rename", Kind::Other),
    (libc::SYS_renameat, "rename", Kind::Other),
    (libc::SYS_renameat2, "rename", Kind::Other),
    (libc::SYS_unlink, "unlink", Kind::Other),
    (libc::SYS_unlinkat, "unlink", Kind::Other),
    (libc::SYS_pipe2, "pipe", Kind::Other),
    (libc::SYS_clone, "spawn", Kind::Other),
    (libc::SYS_clone3, "spawn", Kind::Other),
    (libc::SYS_vfork, "spawn", Kind::Other),
];

/// A system call, described so that it can be found again in another run of the same job.
#[derive(Clone, PartialEq, Eq)]
pub struct Call {
    pub name: &'static str,
    pub kind: Kind,
    /// The thread's name, and what the descriptor leads to, if the call has one.
    pub place: String,
    /// How many calls of this name and place came before.
    pub ordinal: usize,
}

impl std::fmt::Debug for Call {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "{} {} of {}",
            self.name, self.ordinal, self.place
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The call is not made, and returns this error.
    Fail(i32),
    /// It moves one byte at most.
    Shorten,
    /// The process gets SIGKILL instead.
    Kill,
}

/// Runs `command`, with each call held up until `decide` has returned.
pub fn trace(command: &mut Command, mut decide: impl FnMut(&Call) -> Option<Fault>) -> Ran {
    let mut outputs = [(); 2].map(|()| tempfile::tempfile().unwrap());
    command.stdout(outputs[0].try_clone().unwrap());
    command.stderr(outputs[1].try_clone().unwrap());
    // SAFETY: the closure makes one system call, and touches no memory.
    unsafe { command.pre_exec(|| request(libc::PTRACE_TRACEME, 0, 0)) };
    let process = command.spawn().unwrap().id() as pid_t;
    next_event();
    let options = libc::PTRACE_O_TRACESYSGOOD | libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_EXITKILL;
    request(libc::PTRACE_SETOPTIONS, process, options as usize).unwrap();
    request(libc::PTRACE_SYSCALL, process, 0).unwrap();

    let (mut counts, mut has_started) = (HashMap::new(), false);
    let status = loop {
        let (thread, status) = next_event();
        if !libc::WIFSTOPPED(status) {
            match thread == process {
                true => break ExitStatus::from_raw(status),
                false => continue,
            }
        }
        let signal = match libc::WSTOPSIG(status) {
            libc::SIGTRAP | libc::SIGSTOP => 0,
            signal if signal == libc::SIGTRAP | 0x80 => {
                if let Some(registers) = registers_on_entry(thread) {
                    // The dynamic loader's calls come first, and it sets no signal actions.
                    has_started |= registers.orig_rax == libc::SYS_rt_sigaction as u64;
                    let call = has_started.then(|| describe(thread, &registers, &mut counts));
                    if let Some(fault) = call.flatten().and_then(|call| decide(&call)) {
                        inject(fault, process, thread, registers);
                    }
                }
                0
            }
            signal => signal,
        };
        // It fails if the thread has been killed meanwhile.
        let _ = request(libc::PTRACE_SYSCALL, thread, signal as usize);
    };
    let [stdout, stderr] = outputs.each_mut().map(|file| {
        let mut bytes = Vec::new();
        file.rewind().unwrap();
        file.read_to_end(&mut bytes).unwrap();
        bytes
    });
    Ran(Output {
        status,
        stdout,
        stderr,
    })
}

/// The calls that `command` makes when nothing goes wrong.
pub fn calls_of(command: &mut Command) -> Vec<Call> {
    let mut calls = Vec::new();
    let ran = trace(command, |call| {
        calls.push(call.clone());
        None
    });
    ran.succeeds();
    calls
}

fn describe(
    thread: pid_t,
    registers: &user_regs_struct,
    counts: &mut HashMap<(&'static str, String), usize>,
) -> Option<Call> {
    let number = registers.orig_rax as i64;
    let (_, name, kind) = CALLS.into_iter().find(|call| call.0 == number)?;
    let mut place = fs::read_to_string(format!("/proc/{thread}/comm")).ok()?;
    place.pop();
    if matches!(kind, Kind::Transfer | Kind::Descriptor) {
        let path = fs::read_link(format!("/proc/{thread}/fd/{}", registers.rdi)).ok()?;
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        // Pipes and unnamed files have a new number each time, and the sandbox a new name.
        let file = if file.starts_with(".tmp") { "." } else { &file };
        place = format!("{place} on {}", file.replace(char::is_numeric, ""));
    }
    let count = counts.entry((name, place.clone())).or_default();
    *count += 1;
    Some(Call {
        name,
        kind,
        place,
        ordinal: *count - 1,
    })
}

fn inject(fault: Fault, process: pid_t, thread: pid_t, mut registers: user_regs_struct) {
    match fault {
        // Call number -1 is skipped, and returns what is in `rax`.
        Fault::Fail(error) => (registers.orig_rax, registers.rax) = (u64::MAX, -error as u64),
        Fault::Shorten if registers.orig_rax == libc::SYS_splice as u64 => registers.r8 = 1,
        Fault::Shorten => registers.rdx = registers.rdx.min(1),
        // SAFETY: the call takes plain integers, and the process is our unreaped child.
        Fault::Kill => drop(unsafe { libc::kill(process, libc::SIGKILL) }),
    }
    let _ = request(libc::PTRACE_SETREGS, thread, &raw const registers as usize);
}

/// On the way into a call, `rax` holds `-ENOSYS`.
fn registers_on_entry(thread: pid_t) -> Option<user_regs_struct> {
    // SAFETY: the structure holds only integers.
    let mut registers: user_regs_struct = unsafe { std::mem::zeroed() };
    request(libc::PTRACE_GETREGS, thread, &raw mut registers as usize).ok()?;
    (registers.rax == -libc::ENOSYS as u64).then_some(registers)
}

/// The next stop or exit among this thread's own tracees, not those of other tests.
fn next_event() -> (pid_t, i32) {
    let mut status = 0;
    // SAFETY: the call only writes to `status`.
    let thread = unsafe { libc::waitpid(-1, &mut status, libc::__WALL | libc::__WNOTHREAD) };
    assert!(thread > 0, "{}", io::Error::last_os_error());
    (thread, status)
}

fn request(request: c_uint, thread: pid_t, data: usize) -> io::Result<()> {
    // SAFETY: in this file, `data` is a plain number or the address of live registers.
    match unsafe { libc::ptrace(request, thread, 0_usize, data) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
