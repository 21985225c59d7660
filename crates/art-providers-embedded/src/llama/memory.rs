//! Large zeroed buffers straight from the operating system, which gets them back the moment they are dropped.

use art_core::{Error, ErrorKind, Result};
use memmap2::MmapMut;

/// A buffer that takes up memory only where it has been written.
pub(super) fn sparse(bytes: usize) -> Result<MmapMut> {
    MmapMut::map_anon(bytes).map_err(|error| {
        let message = format!("there is no memory for {bytes} more bytes; choose a smaller model or `context_tokens`");
        Error::new(ErrorKind::TooLarge, message).with_source(error)
    })
}

/// A buffer that will be filled and then read from end to end, for which huge pages are much faster.
#[cfg(target_arch = "x86_64")]
pub(super) fn dense(bytes: usize) -> Result<MmapMut> {
    const HUGE_PAGE: usize = 2 << 20;
    // Linux aligns a mapping to huge pages if its length is a multiple of them. The excess is never touched.
    let memory = sparse(bytes.next_multiple_of(HUGE_PAGE))?;
    #[cfg(target_os = "linux")]
    let _ = memory.advise_range(memmap2::Advice::HugePage, 0, bytes - bytes % HUGE_PAGE);
    Ok(memory)
}
