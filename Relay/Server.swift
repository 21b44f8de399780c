import Basics
import Glibc
import Net

/// The main thread: it listens, deals connections out to the workers, and answers signals. It is also worker 0.
final class Server {
    private enum State {
        case serving
        case stopping
        /// A new program serves. This one finishes the answers that it had begun.
        case retired
    }

    private let settings: Settings
    /// The command line, for the next program.
    private let words: [Bytes]
    private let predecessor: Predecessor?
    private let loop: EventLoop
    private let shared: Worker.Shared
    private var listeners: [Listener] = []
    private var nextWorker = 0
    private var runningWorkers: Int
    private var state = State.serving
    private var hasHadStopSignal = false
    private var failure: Failure?
    /// Only in the relay's first process.
    private var keeper: Keeper?
    private var upgrader: Upgrader?

    init(_ settings: Settings, words: [Bytes], after predecessor: Predecessor?) throws(Failure) {
        self.settings = settings
        self.words = words
        self.predecessor = predecessor
        loop = try EventLoop()
        runningWorkers = settings.threads
        let budget = MemoryBudget(limit: settings.maxMemory)
        let desk: (any WakeDesk)? =
            if settings.isWaker {
                try Subscriptions(servers: settings.pushServers, budget: budget)
            } else if settings.waker != nil { try Bells(budget: budget) } else { nil }
        shared = Worker.Shared(
            store: Store(budget: budget, lifetime: settings.lifetime, queueRate: settings.queueRate),
            desk: desk, gauge: MemoryGauge(budget: budget, elders: predecessor?.elders ?? []),
            clientTimeout: settings.clientTimeout,
            mailboxes: try (0..<settings.threads).map { _ throws(Failure) in try ThreadQueue() },
            exits: try ThreadQueue(), progress: try ThreadQueue())
    }

    /// Returns after SIGTERM or SIGINT. A process that is not the relay's first also returns after an upgrade.
    func run() throws(Failure) {
        try watchSignals()
        let credentials = try Credentials(
            settings, shares: shared.store.budget.shares, mayCreateKey: predecessor == nil)
        try listen(at: settings.listen, flag: "--listen", for: settings.isWaker ? .waker : .relay)
        if let place = settings.metricsListen { try listen(at: place, flag: "--metrics-listen", for: .metrics) }
        try startWorkers(credentials)
        let toKeeper = try prepareUpgrades(courier: startCourier())
        sweep()

        if let predecessor { try takeOver(from: predecessor) } else { announce(pin: credentials.pin) }
        for warning in credentials.warnings { report("warning: \(warning)") }
        if predecessor == nil, let bound = listeners.dropFirst().first?.address {
            report("metrics at http://\(Endpoint(host: bound.host, port: bound.port).authority)/metrics")
        }
        loop.run()
        if let failure { throw failure }
        if state == .stopping { toKeeper.send(.stopped) }
    }

    // MARK: Starting

    private func watchSignals() throws(Failure) {
        // nohup has SIGHUP ignored so that a hang-up ends nothing. A reload ends nothing, and must still be possible.
        signal(SIGHUP, SIG_DFL)
        try loop.onSignal(SIGHUP) { self.obey(.reload) }
        try loop.onSignal(SIGUSR2) { self.obey(.upgrade) }
        try loop.onSignal(SIGTERM) { self.noteStopSignal() }
        // A script's background jobs inherit an ignored SIGINT, so that Ctrl-C in the foreground spares them.
        try loop.onStopSignals([SIGINT]) { self.noteStopSignal() }
    }

    private func listen(at place: HostAndPort, flag: String, for port: Port) throws(Failure) {
        let listener =
            if let inherited = predecessor?.listeners.dropFirst(listeners.count).first {
                try Listener(inherited: inherited, loop: loop)
            } else { try Listener(at: place, flag: flag, loop: loop) }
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
    }

    private func startWorkers(_ credentials: Credentials) throws(Failure) {
        try shared.exits.attach(to: loop) { [self] in
            failure = failure ?? $0
            runningWorkers -= 1
            guard runningWorkers == 0 || failure != nil else { return }
            let staysAsKeeper = state == .retired && keeper != nil && failure == nil
            if staysAsKeeper { shared.gauge.shrink() } else { loop.stop() }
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

    private func startCourier() throws(Failure) -> (any WakeCourier)? {
        if let bells = shared.desk as? Bells, let waker = settings.waker {
            return try WakerCaller(waker, rung: bells.rung, loop: loop)
        }
        guard let subscriptions = shared.desk as? Subscriptions else { return nil }
        return try Pusher.start(
            for: settings.pushServers, interval: settings.pushInterval, woken: subscriptions.woken, loop: loop)
    }

    private func announce(pin: Bytes?) {
        let address = PublicAddress(settings, boundTo: listeners[0].address, pin: pin)
        Descriptor.output.say(address.text)
        if let warning = address.warning { report("warning: \(warning)") }
    }

    private func sweep() {
        guard runningWorkers > 0 else { return }
        shared.store.sweep(now: loop.now)
        shared.desk?.sweep(now: loop.now)
        shared.gauge.measure(now: loop.now)
        loop.after(.seconds(1)) { self.sweep() }
    }

    // MARK: Upgrading

    /// Returns the link to the keeper.
    private func prepareUpgrades(courier: (any WakeCourier)?) throws(Failure) -> Link {
        let link = if let predecessor { predecessor.keeper } else { try startKeeper() }
        try link.watch(on: loop) { [self] message in
            // Whoever kills the first process means the relay.
            guard let message else { return loop.stop() }
            obey(message.word)
        }
        upgrader = try Upgrader(
            Upgrader.Relay(shared: shared, listeners: listeners, courier: courier, keeper: link),
            program: Program(path: predecessor?.program), words: words, loop: loop
        ) { [self] in
            link.close()
            retire()
        }
        return link
    }

    private func startKeeper() throws(Failure) -> Link {
        let (near, far) = try Link.pair()
        keeper = try Keeper(link: far, loop: loop) { [self] in
            failure = failure ?? $0
            loop.stop()
        }
        return near
    }

    private func takeOver(from predecessor: Predecessor) throws(Failure) {
        let memory = try predecessor.takeOver(into: shared.holdings, gauge: shared.gauge)
        let text = "upgraded to \(dyadVersion), in process \(getpid()), with \(shared.store.totals.blobs) blobs"
        try predecessor.awaitGo()
        SnapshotMover(claiming: memory, store: shared.store, gauge: shared.gauge, loop: loop)
        shared.store.sweep(now: loop.now)
        shared.gauge.measure(now: loop.now)
        report(text)
        predecessor.keeper.send(.upgraded, Bytes(text.utf8))
    }

    private func retire() {
        state = .retired
        keeper?.beginReaping()
        for listener in listeners { listener.close() }
        for mailbox in shared.mailboxes { mailbox.post(.retire) }
    }

    // MARK: Orders

    private func obey(_ order: Link.Word) {
        switch (state, order) {
        case (.serving, .reload): reload()
        case (.serving, .upgrade), (.serving, .upgradeIfChanged): upgrader?.begin(onlyIfChanged: order != .upgrade)
        case (.serving, .stop): stop()
        case (.retired, .stop) where keeper == nil: loop.stop()
        case (.retired, _): keeper?.pass(order)
        case (.serving, _), (.stopping, _): break
        }
    }

    /// A second signal does not wait for answers to be finished. The keeper's order does not count as one, because
    /// systemd signals all of the relay's processes at once.
    private func noteStopSignal() {
        if hasHadStopSignal { return loop.stop() }
        hasHadStopSignal = true
        obey(.stop)
    }

    private func reload() {
        upgrader?.noteReload()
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

    private func stop() {
        upgrader?.cancel()
        state = .stopping
        for listener in listeners { listener.close() }
        for mailbox in shared.mailboxes { mailbox.post(.stop) }
        loop.after(Limits.shutdownGrace) { self.loop.stop() }
    }

    private func report(_ line: String) { Descriptor.error.say("dyad-relay: \(line)") }
}
