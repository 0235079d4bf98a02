//! What operators ask to have happen when the heap runs out or the VM crashes.

use std::ffi::{CStr, CString};
use std::ptr;
use std::sync::Once;

use crate::console::print_line;

/// The value of `-XX:OnError` or `-XX:OnOutOfMemoryError`. It is ready to run, as a crashed process cannot allocate.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ShellCommands {
    commands: Vec<CString>,
    /// What `%p` stands for.
    process: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Alarms {
    pub on_error: ShellCommands,
    pub on_out_of_memory: ShellCommands,
    pub crash_on_out_of_memory: bool,
    pub exit_on_out_of_memory: bool,
}

impl ShellCommands {
    /// Commands are separated by `;`. In them `%p` is the process id, and `%%` a percent sign.
    pub fn add(&mut self, list: &[u8]) {
        self.process = std::process::id();
        for mut rest in list.split(|byte| b";\n\0".contains(byte)).map(<[u8]>::trim_ascii).filter(|it| !it.is_empty()) {
            let mut command = Vec::new();
            while let [first, tail @ ..] = rest {
                rest = tail;
                match (first, tail) {
                    (b'%', [b'p', tail @ ..]) => {
                        command.extend(self.process.to_string().bytes());
                        rest = tail;
                    }
                    (b'%', [b'%', tail @ ..]) => {
                        command.push(b'%');
                        rest = tail;
                    }
                    _ => command.push(*first),
                }
            }
            self.commands.push(CString::new(command).expect("the list was split at each NUL"));
        }
    }

    /// Waits for each in turn. It takes no lock, so a signal handler may call it.
    pub fn run(&self) {
        // The cache writer is a fork, and its failure must not have the program killed or restarted.
        if self.process != std::process::id() {
            return;
        }
        for command in &self.commands {
            for part in [&b"#   Executing /bin/sh -c \""[..], command.as_bytes(), b"\"...\n"] {
                // SAFETY: the pointer and the length are those of a slice.
                unsafe { libc::write(libc::STDOUT_FILENO, part.as_ptr().cast(), part.len()) };
            }
            run_in_shell(command);
        }
    }
}

fn run_in_shell(command: &CStr) {
    unsafe extern "C" {
        static environ: *const *mut libc::c_char;
    }
    let (shell, mut child) = (c"/bin/sh".as_ptr(), 0);
    let arguments = [shell, c"-c".as_ptr(), command.as_ptr(), ptr::null()];
    // SAFETY: both lists are of strings, and end with null.
    unsafe {
        if libc::posix_spawn(&mut child, shell, ptr::null(), ptr::null(), arguments.as_ptr().cast(), environ) == 0 {
            while libc::waitpid(child, ptr::null_mut(), 0) < 0 && *libc::__errno_location() == libc::EINTR {}
        }
    }
}

impl Alarms {
    /// Only the first `OutOfMemoryError` raises the alarm, and the others wait for it.
    pub(crate) fn raise_for_memory(&self, message: &str) {
        static RAISED: Once = Once::new();
        RAISED.call_once(|| {
            let error = format_args!("java.lang.OutOfMemoryError: {message}");
            if !self.on_out_of_memory.commands.is_empty() {
                print_line(format_args!("#\n# {error}"));
                self.on_out_of_memory.run();
            }
            if self.crash_on_out_of_memory {
                print_line(format_args!("Aborting due to {error}"));
                self.on_error.run();
                std::process::abort();
            } else if self.exit_on_out_of_memory {
                print_line(format_args!("Terminating due to {error}"));
                std::process::exit(3);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_add_up_and_name_the_process() {
        let mut list = ShellCommands::default();
        list.add(b"kill -3 %p; ;date +%%p%s%");
        list.add(b"true");
        let commands: Vec<_> = list.commands.iter().map(|command| command.to_str().unwrap()).collect();
        assert_eq!(commands, [&format!("kill -3 {}", std::process::id()), "date +%p%s%", "true"]);
    }
}
