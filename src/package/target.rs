//! Target platforms, identified by npm's OS and CPU names.

use std::{fmt, str::FromStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Os {
    Linux,
    Mac,
    Windows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cpu {
    X64,
    Arm64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub os: Os,
    pub cpu: Cpu,
    pub is_musl: bool,
}

impl Os {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Linux => "linux",
            Self::Mac => "darwin",
            Self::Windows => "win32",
        }
    }
}

impl Cpu {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::X64 => "x64",
            Self::Arm64 => "arm64",
        }
    }
}

impl Target {
    pub fn format_file_name(self, server: &str) -> String {
        format!("{server}{}", if self.os == Os::Windows { ".exe" } else { "" })
    }

    pub fn has_same_os_and_cpu(self, other: Self) -> bool {
        (self.os, self.cpu) == (other.os, other.cpu)
    }
}

/// Accepts Rust's names, such as `aarch64-apple-darwin`, and npm's, such as `darwin-arm64`.
impl FromStr for Target {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let (mut os, mut cpu, mut is_musl, mut is_recognized) = (None, None, false, true);
        for word in name.split('-') {
            match word {
                "linux" => os = Some(Os::Linux),
                "darwin" | "macos" => os = Some(Os::Mac),
                "windows" | "win32" => os = Some(Os::Windows),
                "x86_64" | "x64" | "amd64" => cpu = Some(Cpu::X64),
                "aarch64" | "arm64" => cpu = Some(Cpu::Arm64),
                "musl" => is_musl = true,
                "unknown" | "apple" | "pc" | "alpine" | "gnu" | "gnullvm" | "msvc" => {}
                _ => is_recognized = false,
            }
        }
        match (os, cpu) {
            (Some(os), Some(cpu)) if is_recognized && (os == Os::Linux || !is_musl) => {
                Ok(Self { os, cpu, is_musl })
            }
            _ => Err(format!(
                "unknown target `{name}`; expected Linux, macOS or Windows on x64 or ARM64, as a Rust target (x86_64-unknown-linux-musl, aarch64-apple-darwin) or an npm platform (linux-x64, win32-arm64)"
            )),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let libc = if self.is_musl { "-musl" } else { "" };
        write!(formatter, "{}-{}{libc}", self.os.as_str(), self.cpu.as_str())
    }
}
