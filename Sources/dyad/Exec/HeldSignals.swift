import Basics
import CSystem
import Glibc

/// Puts off the signals that would end this program until `release`, and reports them and the end of any child.
final class HeldSignals {
    private let source: Int32
    private var held = sigset_t()
    private var firstStop: Int32?

    init() throws(Failure) {
        // If our parent left SIGCHLD ignored, the kernel would discard each child's status.
        signal(SIGCHLD, SIG_DFL)
        sigemptyset(&held)
        for number in [SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT] where !System.ignores(signal: number) {
            sigaddset(&held, number)
        }
        source = signalfd(-1, &held, Int32(SFD_CLOEXEC))
        guard source >= 0 else { throw .system("watch for signals") }
        sigprocmask(SIG_BLOCK, &held, nil)
    }

    /// Nil if the deadline came first.
    func next(until deadline: Instant?) -> Int32? {
        guard Descriptor(source, name: "signals").wait(for: POLLIN, until: deadline) else { return nil }
        var details = signalfd_siginfo()
        guard read(source, &details, MemoryLayout<signalfd_siginfo>.size) > 0 else { return nil }
        let number = Int32(details.ssi_signo)
        if number != SIGCHLD, firstStop == nil { firstStop = number }
        return number
    }

    /// If one of the signals came, this program now ends by it, as its parent expects.
    func release() {
        close(source)
        if let firstStop { raise(firstStop) }
        sigprocmask(SIG_UNBLOCK, &held, nil)
    }
}
