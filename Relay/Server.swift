import Basics
import Glibc
import Net

/// The main thread: it listens, deals connections out to the workers, and answers signals. It is also worker 0.
final class Server {
    private let settings: Settings
    private let loop: EventLoop
    private let shared: Worker.Shared
    private var listeners: [Listener] = []
    private var nextWorker = 0
    private var runningWorkers: Int
    private var isStopping = false
    private var failure: Failure?

    init(_ settings: Settings) throws(Failure) {
        self.settings = settings
        loop = try EventLoop()
        runningWorkers = settings.threads
        let budget = MemoryBudget(limit: settings.maxMemory)
        let desk: (any WakeDesk)? =
            if settings.isWaker {
                try Subscriptions(servers: settings.pushServers, budget: budget)
            } else if settings.waker != nil { try Bells(budget: budget) } else { nil }
        shared = Worker.Shared(
            store: Store(budget: budget, lifetime: settings.lifetime, queueRate: settings.queueRate),
            desk: desk, gauge: MemoryGauge(budget: budget), clientTimeout: settings.clientTimeout,
            mailboxes: try (0..<settings.threads).map { _ throws(Failure) in try ThreadQueue() },
            exits: try ThreadQueue())
    }

    /// Returns after SIGTERM or SIGINT.
    func run() throws(Failure) {
        try watchSignals()
        let credentials = try Credentials(settings, shares: shared.store.budget.shares, mayCreateKey: true)
        let relay = try listen(at: settings.listen, flag: "--listen", for: settings.isWaker ? .waker : .relay)
        var metrics: Listener?
        if let place = settings.metricsListen {
            metrics = try listen(at: place, flag: "--metrics-listen", for: .metrics)
        }
        try startWorkers(credentials)
        if let bells = shared.desk as? Bells, let waker = settings.waker {
            try WakerCaller(waker, rung: bells.rung, loop: loop)
        } else if let subscriptions = shared.desk as? Subscriptions {
            try Pusher.start(
                for: settings.pushServers, interval: settings.pushInterval, woken: subscriptions.woken, loop: loop)
        }
        sweep()

        let address = PublicAddress(settings, boundTo: relay.address, pin: credentials.pin)
        Descriptor.output.say(address.text)
        for case let warning? in [address.warning] + credentials.warnings { report("warning: \(warning)") }
        if let bound = metrics?.address {
            report("metrics at http://\(Endpoint(host: bound.host, port: bound.port).authority)/metrics")
        }
        loop.run()
        if let failure { throw failure }
    }

    private func watchSignals() throws(Failure) {
        // nohup has SIGHUP ignored so that a hang-up ends nothing. A reload ends nothing, and must still be possible.
        signal(SIGHUP, SIG_DFL)
        try loop.onSignal(SIGHUP) { self.reload() }
        try loop.onSignal(SIGTERM) { self.stop() }
        // A script's background jobs inherit an ignored SIGINT, so that Ctrl-C in the foreground spares them.
        try loop.onStopSignals([SIGINT]) { self.stop() }
    }

    private func listen(at place: HostAndPort, flag: String, for port: Port) throws(Failure) -> Listener {
        let listener = try Listener(at: place, flag: flag, loop: loop)
        // A relay that lets no more clients in still reports its metrics.
        let admission = Listener.Admission(
            budget: shared.store.budget, purpose: port == .metrics ? .service : .admission,
            handshakeCost: port != .metrics && settings.security != .plain ? Channel.handshakeFootprint : 0,
            newcomers: shared.newcomers)
        // Dealt in turn rather than by SO_REUSEPORT, which would let a second relay share the port unnoticed.
        try listener.start(admission) { [self] socket in
            shared.mailboxes[nextWorker].post(.adopt(socket: socket, port: port))
            nextWorker = (nextWorker + 1) % settings.threads
        }
        listeners.append(listener)
        return listener
    }

    private func startWorkers(_ credentials: Credentials) throws(Failure) {
        try shared.exits.attach(to: loop) { [self] in
            failure = failure ?? $0
            runningWorkers -= 1
            if runningWorkers == 0 || failure != nil { loop.stop() }
        }
        try Worker(index: 0, loop: loop, shared: shared, credentials: credentials)
        for index in 1..<settings.threads {
            try Threads.start { [shared] in
                do throws(Failure) {
                    let loop = try EventLoop()
                    try Worker(index: index, loop: loop, shared: shared, credentials: credentials)
                    loop.run()
                } catch {
                    shared.exits.post(error)
                }
            }
        }
    }

    private func sweep() {
        shared.store.sweep(now: loop.now)
        shared.desk?.sweep(now: loop.now)
        shared.gauge.measure(now: loop.now)
        loop.after(.seconds(1)) { self.sweep() }
    }

    private func reload() {
        do {
            let credentials = try Credentials(settings, shares: shared.store.budget.shares, mayCreateKey: false)
            for mailbox in shared.mailboxes { mailbox.post(.reload(credentials)) }
            for warning in credentials.warnings { report("warning: \(warning)") }
            // Said after worker 0 has had its turn, so that whoever waits for the line finds the change made.
            loop.soon { self.loop.soon { self.report("reloaded") } }
        } catch {
            report("kept the old certificate, key and tokens: \(error)")
        }
    }

    /// A second signal does not wait for answers to be finished.
    private func stop() {
        if isStopping { return loop.stop() }
        isStopping = true
        for listener in listeners { listener.stop() }
        for mailbox in shared.mailboxes { mailbox.post(.stop) }
        loop.after(Limits.shutdownGrace) { self.loop.stop() }
    }

    private func report(_ line: String) { Descriptor.error.say("dyad-relay: \(line)") }
}
