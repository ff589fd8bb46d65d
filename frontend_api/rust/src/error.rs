use std::fmt;

use crate::ffi;
use crate::handle::copy_text;

/// What a call gives, unless it is refused.
pub type Result<T> = std::result::Result<T, Error>;

/// The kind of a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorCode {
    /// The text is not in the language.
    Syntax,
    /// A wrong dtype, rank, tile shape or argument.
    Type,
    /// A `require`, or a check that the prover left for the launch, fails.
    Contract,
    /// A written tensor overlaps itself or another argument.
    Overlap,
    /// Two blocks or lanes meet, or that cannot be ruled out.
    Race,
    /// An explicit layout or width is invalid.
    Layout,
    /// The device reported a failed `check`, content fact or loaded index.
    Fault,
    /// There is no such device, or no architecture that serves it.
    Target,
    /// Past a stated limit.
    Limit,
    /// The configuration is wrong.
    Config,
    /// A backend failed.
    Plugin,
    /// A file could not be read or written.
    Io,
    /// A mistake of Tilebound's, or a code that is newer than this crate.
    Internal,
}

impl ErrorCode {
    fn from_number(number: i32) -> Self {
        match number {
            1 => Self::Syntax,
            2 => Self::Type,
            3 => Self::Contract,
            4 => Self::Overlap,
            5 => Self::Race,
            6 => Self::Layout,
            7 => Self::Fault,
            8 => Self::Target,
            9 => Self::Limit,
            10 => Self::Config,
            11 => Self::Plugin,
            12 => Self::Io,
            _ => Self::Internal,
        }
    }
}

/// A refusal. It displays as the whole report, with the excerpt, the values and the fix.
#[derive(Clone)]
pub struct Error {
    code: ErrorCode,
    line: u32,
    message: String,
    fix: String,
    witness: String,
    text: String,
}

impl Error {
    pub(crate) fn new(code: ErrorCode, message: String) -> Self {
        let text = format!("error[{}]: {message}", format!("{code:?}").to_lowercase());
        Self { code, line: 0, message, fix: String::new(), witness: String::new(), text }
    }

    /// Its kind.
    pub fn code(&self) -> ErrorCode {
        self.code
    }

    /// The line of the kernel's source or of the configuration, from 1.
    pub fn line(&self) -> Option<u32> {
        (self.line != 0).then_some(self.line)
    }

    /// One line.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to change, where that is known.
    pub fn fix(&self) -> Option<&str> {
        (!self.fix.is_empty()).then_some(&self.fix)
    }

    /// A JSON object: what meets, and for which sizes.
    pub fn witness(&self) -> Option<&str> {
        (!self.witness.is_empty()).then_some(&self.witness)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

// `unwrap`, and a `main` that fails, show this form.
impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl std::error::Error for Error {}

/// # Safety
/// `status` is what a function of the library has just returned.
pub(crate) unsafe fn check(status: ffi::Status) -> Result<()> {
    if status.is_null() {
        return Ok(());
    }
    // SAFETY: the error is ours to destroy, and none of its strings is null.
    unsafe {
        let info = &*ffi::tb_error_get_info(status);
        let error = Error {
            code: ErrorCode::from_number(info.code),
            line: info.line,
            message: copy_text(info.message),
            fix: copy_text(info.fix),
            witness: copy_text(info.witness),
            text: copy_text(info.text),
        };
        ffi::tb_error_destroy(status);
        Err(error)
    }
}
