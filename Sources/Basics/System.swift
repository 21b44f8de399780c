import CSystem
import Glibc

/// This process: its arguments, environment, clocks and limits.
package enum System {
    /// The command line after the program's name.
    package static var words: [Bytes] {
        (1..<max(1, dyad_argument_count())).compactMap { index in
            dyad_argument(index).map { Bytes(UnsafeRawBufferPointer(start: $0, count: strlen($0))) }
        }
    }

    /// Nil when unset or empty.
    package static func environment(_ name: String) -> String? {
        getenv(name).map { String(systemString: $0) }.flatMap { $0.isEmpty ? nil : $0 }
    }

    package static var now: Instant { Instant(milliseconds: milliseconds(on: CLOCK_BOOTTIME)) }
    package static var unixTime: Int64 { milliseconds(on: CLOCK_REALTIME) / 1000 }

    /// In milliseconds, of this thread.
    package static var processorTime: Int64 { milliseconds(on: CLOCK_THREAD_CPUTIME_ID) }

    package static func milliseconds(on clock: clockid_t) -> Int64 {
        var time = timespec()
        clock_gettime(clock, &time)
        return Int64(time.tv_sec) * 1000 + Int64(time.tv_nsec) / 1_000_000
    }

    /// What both programs do first: no core dumps, and a closed pipe or a file limit is an error rather than a signal.
    /// A closed standard descriptor is filled, or the next file or socket would get its number, and with it our messages.
    package static func harden() throws(Failure) {
        // It cannot be read or written. /dev/null would do neither, but /dev/stdout would then open it anew.
        for number: Int32 in 0...2 where fcntl(number, F_GETFD) < 0 {
            guard open("/", pathOnly) == number else { throw .system("fill the closed descriptor \(number)") }
        }
        guard dyad_forbid_core_dumps() == 0 else { throw .system("turn off core dumps") }
        signal(SIGPIPE, SIG_IGN)
        signal(SIGXFSZ, SIG_IGN)
    }

    /// As under `nohup`.
    package static func ignores(signal: Int32) -> Bool {
        var action = sigaction()
        sigaction(signal, nil, &action)
        return unsafeBitCast(action.__sigaction_handler.sa_handler, to: Int.self)
            == unsafeBitCast(SIG_IGN, to: Int.self)
    }

    /// Whether that standard descriptor was closed when the program started.
    package static func wasClosed(_ descriptor: Descriptor) -> Bool {
        fcntl(descriptor.number, F_GETFL) & pathOnly != 0
    }

    private static let pathOnly: Int32 = 0o10000000  // O_PATH

    /// Lifts the soft limit on descriptors to the hard one, and returns it.
    @discardableResult
    package static func raiseDescriptorLimit() -> Int {
        var limit = rlimit()
        let resource = __rlimit_resource_t(RLIMIT_NOFILE.rawValue)
        getrlimit(resource, &limit)
        limit.rlim_cur = limit.rlim_max
        setrlimit(resource, &limit)
        getrlimit(resource, &limit)
        return Int(clamping: limit.rlim_cur)
    }
}
