//! Passes standard input, output and error to another process, through a Unix socket.

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout, stderr, stdin, stdout};
use std::fs::File;
use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

const SPACE: usize = rustix::cmsg_space!(ScmRights(3));

/// They travel with one byte.
pub fn lend_standard_streams(socket: &UnixStream) -> Option<()> {
    let (streams, mut space) = ([stdin(), stdout(), stderr()], [MaybeUninit::uninit(); SPACE]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&streams)).then_some(())?;
    sendmsg(socket, &[IoSlice::new(&[0])], &mut control, SendFlags::empty()).ok().map(drop)
}

/// Makes those that were [lent](lend_standard_streams) this process's own.
pub fn adopt_standard_streams(socket: &UnixStream) -> Option<()> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty()).ok()?;
    let RecvAncillaryMessage::ScmRights(streams) = control.drain().next()? else { return None };
    replace(<[OwnedFd; 3]>::try_from(Vec::from_iter(streams)).ok()?)
}

/// They lead to `/dev/null` afterwards.
pub fn close_standard_streams() -> Option<()> {
    let null = File::options().read(true).write(true).open("/dev/null").ok()?;
    replace([&null; 3])
}

fn replace([input, output, error]: [impl AsFd; 3]) -> Option<()> {
    dup2_stdin(input).and(dup2_stdout(output)).and(dup2_stderr(error)).ok()
}
