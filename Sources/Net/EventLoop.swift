import Basics
import CSystem
import Glibc

/// What a descriptor is watched for, or is ready for.
package struct Interest: OptionSet, Sendable {
    package let rawValue: UInt32
    package init(rawValue: UInt32) { self.rawValue = rawValue }

    /// Hang-ups and errors are delivered as this too, whatever was asked for.
    package static let read = Self(rawValue: EPOLLIN.rawValue)
    package static let write = Self(rawValue: EPOLLOUT.rawValue)
    /// The peer's closing alone, for a socket whose input must stay unread for now. Delivered as `read`.
    package static let hangUp = Self(rawValue: EPOLLRDHUP.rawValue)
}

/// One thread's descriptors, timers and signals. It runs only when one of them has something to say.
package final class EventLoop {
    private struct Watcher {
        /// Tells this watcher from an earlier one on the same number, whose events may still be in this turn's batch.
        let generation: UInt32
        var interest: Interest
        let handler: (Interest) -> Void
    }

    private static let eventsPerTurn = 256

    package let clock: any TimeSource
    private let epoll: Int32
    private let alarm: Int32
    private var owned: [Int32]
    private var watchers: [Watcher?] = []
    private var generation: UInt32 = 0
    private let timers = TimerHeap()
    private var alarmTime: Instant?
    private var deferred: [() -> Void] = []
    private var isStopping = false

    /// The kernel's timer wakes it by the system's clock, so on a false one a test must give it each turn.
    package init(clock: any TimeSource = SystemTime()) throws(Failure) {
        self.clock = clock
        epoll = epoll_create1(Int32(EPOLL_CLOEXEC))
        // The timeout of epoll_wait stands still during a suspend, so a timer descriptor does the waking.
        alarm = timerfd_create(CLOCK_BOOTTIME, Int32(TFD_NONBLOCK | TFD_CLOEXEC))
        owned = [epoll, alarm].filter { $0 >= 0 }
        guard owned.count == 2 else { throw .system("create an event loop") }
        try watch(alarm, for: .read) { [unowned self] _ in
            var expirations: UInt64 = 0
            if read(alarm, &expirations, 8) > 0 { alarmTime = nil }
        }
    }

    deinit {
        for descriptor in owned { close(descriptor) }
    }

    package var now: Instant { clock.now }

    // MARK: Descriptors

    /// Level-triggered. Call `unwatch` before closing the descriptor.
    package func watch(_ fd: Int32, for interest: Interest, _ handler: @escaping (Interest) -> Void) throws(Failure) {
        generation &+= 1
        let watcher = Watcher(generation: generation, interest: interest, handler: handler)
        guard control(EPOLL_CTL_ADD, fd, watcher) else { throw .system("watch a descriptor") }
        while watchers.count <= fd { watchers.append(nil) }
        _ = replaceWatcher(of: fd, with: watcher)
    }

    /// Costs nothing when the interest is unchanged.
    package func modify(_ fd: Int32, to interest: Interest) {
        guard var watcher = watcher(of: fd), watcher.interest != interest else { return }
        watcher.interest = interest
        if control(EPOLL_CTL_MOD, fd, watcher) { watchers[Int(fd)] = watcher }
    }

    package func unwatch(_ fd: Int32) {
        guard let watcher = watcher(of: fd) else { return }
        _ = control(EPOLL_CTL_DEL, fd, watcher)
        _ = replaceWatcher(of: fd, with: nil)
    }

    private func watcher(of fd: Int32) -> Watcher? { watchers.indices.contains(Int(fd)) ? watchers[Int(fd)] : nil }

    /// Returns the old one so that it is released after the table has changed: a deinit may call back into the loop.
    private func replaceWatcher(of fd: Int32, with watcher: Watcher?) -> Watcher? {
        exchange(&watchers[Int(fd)], with: watcher)
    }

    private func control(_ operation: Int32, _ fd: Int32, _ watcher: Watcher) -> Bool {
        let tag = UInt64(watcher.generation) << 32 | UInt64(UInt32(bitPattern: fd))
        var event = epoll_event(events: watcher.interest.rawValue, data: epoll_data_t(u64: tag))
        return epoll_ctl(epoll, operation, fd, &event) == 0
    }

    // MARK: Time and signals

    /// Time asleep counts. The timer fires whether or not the caller keeps it.
    @discardableResult
    package func after(_ delay: Duration, _ body: @escaping () -> Void) -> Timer {
        timers.add(at: now + min(max(delay, .zero), .days(36500)), body)
    }

    /// Runs after this turn's handlers. From inside another `soon` it runs after the next poll, so that long work
    /// can be done in slices without starving I/O.
    package func soon(_ body: @escaping () -> Void) { deferred.append(body) }

    /// Blocks the signal in this thread, so call it before starting any thread that does not block it itself.
    package func onSignal(_ signal: Int32, _ body: @escaping () -> Void) throws(Failure) {
        var signals = sigset_t()
        sigemptyset(&signals)
        sigaddset(&signals, signal)
        let source = signalfd(-1, &signals, Int32(SFD_NONBLOCK | SFD_CLOEXEC))
        guard source >= 0 else { throw .system("watch for signals") }
        owned.append(source)
        try watch(source, for: .read) { _ in
            var details = signalfd_siginfo()
            if read(source, &details, MemoryLayout<signalfd_siginfo>.size) > 0 { body() }
        }
        pthread_sigmask(SIG_BLOCK, &signals, nil)
    }

    /// For the signals that ask a program to end. One that was ignored at the start, as by `nohup`, stays ignored.
    package func onStopSignals(_ signals: [Int32], _ body: @escaping () -> Void) throws(Failure) {
        for signal in signals where !System.ignores(signal: signal) { try onSignal(signal, body) }
    }

    /// Runs on waking from a suspend, and when the wall clock is stepped.
    package func onClockJump(_ body: @escaping () -> Void) throws(Failure) {
        let source = timerfd_create(CLOCK_REALTIME, Int32(TFD_NONBLOCK | TFD_CLOEXEC))
        guard source >= 0 else { throw .system("watch the clock") }
        owned.append(source)
        // A timer that never expires; the kernel cancels it whenever the wall clock moves against the monotonic one.
        func arm() -> Bool {
            // In the year 2242. The largest value would overflow under libfaketime.
            var never = itimerspec(it_interval: timespec(), it_value: timespec(tv_sec: 1 << 33, tv_nsec: 0))
            return timerfd_settime(source, Int32(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET), &never, nil) == 0
        }
        guard arm() else { throw .system("watch the clock") }
        try watch(source, for: .read) { _ in
            var expirations: UInt64 = 0
            guard read(source, &expirations, 8) < 0, errno == ECANCELED else { return }
            _ = arm()
            body()
        }
    }

    // MARK: Running

    /// Returns at the end of the turn in which `stop` is called, and can then be run again.
    package func run() {
        var events = [epoll_event](repeating: epoll_event(), count: Self.eventsPerTurn)
        while !isStopping {
            setAlarm()
            let count = epoll_wait(epoll, &events, Int32(events.count), deferred.isEmpty ? -1 : 0)
            for index in 0..<Int(max(0, count)) { dispatch(events[index]) }
            timers.fire(dueBy: now)
            for body in exchange(&deferred, with: []) { body() }
        }
        isStopping = false
    }

    package func stop() { isStopping = true }

    private func dispatch(_ event: epoll_event) {
        let tag = event.data.u64
        guard let watcher = watcher(of: Int32(truncatingIfNeeded: tag)), watcher.generation == tag >> 32 else { return }
        // An earlier handler in this turn may have narrowed the interest.
        var ready = Interest(rawValue: event.events).intersection(watcher.interest)
        if ready.contains(.hangUp) || event.events & (EPOLLHUP.rawValue | EPOLLERR.rawValue) != 0 {
            // The handler finds out what has happened by reading.
            ready.remove(.hangUp)
            ready.insert(.read)
        }
        if !ready.isEmpty { watcher.handler(ready) }
    }

    private func setAlarm() {
        guard timers.earliest != alarmTime else { return }
        alarmTime = timers.earliest
        let time = Int(alarmTime?.milliseconds ?? 0)  // Zero disarms.
        var setting = itimerspec(
            it_interval: timespec(), it_value: timespec(tv_sec: time / 1000, tv_nsec: time % 1000 * 1_000_000))
        timerfd_settime(alarm, Int32(TFD_TIMER_ABSTIME), &setting, nil)
    }
}
