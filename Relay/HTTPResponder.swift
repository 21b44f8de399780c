import Basics
import Net

/// One connection's HTTP: bytes in, bytes out. It does no I/O and reads no clock.
final class HTTPResponder {
    struct Poll {
        let queue: QueueName
        let end: Instant
        /// False for a fetch that asked not to wait.
        let isLong: Bool
        /// Whether the store may have something to say.
        var hasNews: Bool
    }

    private enum Phase {
        case head
        case body(Request.Route)
        case waiting(Poll)
        case closing
    }

    /// How far an upgrade has got with this connection. It never goes back: if the upgrade fails, the client reconnects.
    private enum Tenure {
        case open
        /// The request that is under way, or the first if none has come, is the last. It does not wait.
        case lastRequest
        /// The store and the desk are no longer this connection's to touch. An answer that has begun goes on.
        case over
    }

    private let context: ResponderContext
    private let port: Port
    private let waiter: Waiter
    private var phase = Phase.head
    private var tenure = Tenure.open
    private var heads = HeadReader()
    private var body = BodyReader(.length(0))
    private var upload: Upload?
    /// That of the request which is being served.
    private var caller = Request.Caller()
    /// The body of a request about wake-ups, or of a guest's send. The connection is charged for it, so that guests who
    /// never finish take nothing from the opener's share.
    private var shortBody = Bytes()
    private var keepsAlive = true
    private var isHead = false
    private var hasAnswered = false
    private var output = Bytes()
    /// The rest of a fetch's answer, which follows `output`.
    private var outgoing: BlobList?
    private(set) var isSendingBlobs = false
    /// Whether a whole head has come.
    private(set) var hasHadRequest = false

    init(context: ResponderContext, port: Port, waiter: Waiter) {
        self.context = context
        self.port = port
        self.waiter = waiter
    }

    var poll: Poll? { if case .waiting(let poll) = phase { poll } else { nil } }
    /// Nothing more will be read; the connection ends once the output is written.
    var isClosing: Bool { if case .closing = phase { true } else { false } }
    var isBetweenRequests: Bool { if case .head = phase { hasAnswered && heads.isEmpty } else { false } }
    var hasOutput: Bool { !output.isEmpty }
    /// Blobs are left out, as they carry their own charge.
    var bufferSize: Int { heads.capacity + output.capacity + shortBody.capacity }
    private var share: Share? { caller.share }

    // MARK: Input

    /// Stops early when a fetch waits or a record's worth of output is ready, and leaves the rest in `input`.
    func receive(_ input: inout ArraySlice<UInt8>, now: Instant) {
        do throws(HTTPError) {
            while true {
                switch phase {
                case .head:
                    guard !input.isEmpty, outgoing == nil, output.count < Channel.recordSize else { return }
                    isHead = false
                    caller = Request.Caller()
                    guard let head = try heads.read(from: &input) else { return }
                    begin(try Request(head, port: port, context: context, now: now))
                case .body(let route):
                    while let piece = try body.read(from: &input) {
                        do { try keep(piece, for: route) } catch { return refuseAndClose(error) }
                    }
                    guard body.isDone else { return }
                    perform(route, now: now)
                case .waiting, .closing:
                    return
                }
            }
        } catch {
            refuseAndClose(Refusal(error))
        }
    }

    private func begin(_ request: Request) {
        hasHadRequest = true
        keepsAlive = request.keepsAlive && tenure == .open
        isHead = request.isHead
        caller = request.caller
        body = BodyReader(request.framing)
        switch request.route {
        case .failure(let refusal):
            // Answering at once spares the client its upload, but then the next request's start is unknown.
            if body.isDone { refuse(refusal) } else { refuseAndClose(refusal) }
        case .success(let route):
            if case .send = route, tenure != .over { upload = Upload(budget: context.store.budget, share: share) }
            if request.expectsContinue, !body.isDone { output += "HTTP/1.1 100 Continue\r\n\r\n".utf8 }
            phase = .body(route)
        }
    }

    private func keep(_ piece: ArraySlice<UInt8>, for route: Request.Route) throws(Refusal) {
        try caller.checkBody(ofSize: body.count)
        switch route {
        case .send:
            if caller.isGuest { shortBody += piece } else { upload?.receive(piece) }
        case .wake:
            guard body.count <= WakeRequest.bodyLimit else { throw .tooManyWakeIDs }
            shortBody += piece
        case .fetch, .openToGuests, .health, .metrics:
            break
        }
    }

    private func perform(_ route: Request.Route, now: Instant) {
        let received = exchange(&shortBody, with: [])
        var upload = self.upload.take()
        do throws(Refusal) {
            guard tenure != .over || route == .health else { throw .upgrading }
            switch route {
            case .send(let queue):
                if caller.isGuest {
                    // The queue may have closed while the body came.
                    _ = try context.store.admitGuest(to: queue, for: .send, now: now)
                    upload?.receive(received[...])
                }
                let blobs = try upload?.finish()
                guard let blobs else { throw .badBatch }
                let count = blobs.count
                let waitingFetch = try context.store.send(blobs, to: queue, share: share, now: now)
                if let waitingFetch { context.toResume.append(waitingFetch) }
                context.metrics.blobsStored.add(count)
                share?.blobsStored.add(count)
                answer(.noContent)
            case .fetch(let queue, let wait):
                var end = now + .seconds(wait)
                if caller.isGuest {
                    end = min(end, try context.store.admitGuest(to: queue, for: .fetch, now: now).expiry)
                }
                let (displaced, hasBlobs) = try context.store.beginFetch(from: queue, by: waiter, now: now)
                if let displaced { context.toResume.append(displaced) }
                let hasNews = hasBlobs || tenure != .open
                phase = .waiting(Poll(queue: queue, end: end, isLong: wait > 0, hasNews: hasNews))
            case .openToGuests(let queue, let operation):
                // Without tokens every queue is open already.
                if context.tokens != nil { try context.store.open(queue, for: operation, share: share, now: now) }
                answer(.noContent)
            case .wake(let request):
                let isNew = try context.desk?.perform(request, body: received, now: now)
                if isNew == true { answer(.ok, text: "new\n") } else { answer(.noContent) }
            case .health: answer(.ok, text: "ok\n")
            case .metrics: answer(.ok, text: context.metrics.report(on: context.store, desk: context.desk))
            }
        } catch {
            refuse(error)
        }
    }

    // MARK: Waiting

    func noteNews() {
        guard var poll else { return }
        poll.hasNews = true
        phase = .waiting(poll)
    }

    /// Answers the waiting fetch, if there is an answer yet. Blobs leave the store here, so the caller first makes
    /// sure that the client is still there.
    func collect(now: Instant) {
        guard var poll else { return }
        do throws(Refusal) {
            guard tenure != .over else { throw .upgrading }
            if caller.isGuest { _ = try context.store.admitGuest(to: poll.queue, for: .fetch, now: now) }
        } catch {
            // Not 204, which would say that the queue is empty.
            context.store.abandon(poll.queue, by: waiter)
            return refuse(error)
        }
        let mayWait = now < poll.end && tenure == .open
        switch context.store.collect(from: poll.queue, by: waiter, mayWait: mayWait, now: now) {
        case .blobs(let blobs):
            context.metrics.blobsFetched.add(blobs.count)
            share?.blobsFetched.add(blobs.count)
            output.reserveCapacity(min(Channel.recordSize, 256 + blobs.batchSize))
            answer(.ok, fields: "Content-Type: application/octet-stream\r\nContent-Length: \(blobs.batchSize)\r\n")
            outgoing = blobs
            isSendingBlobs = true
        case .nothing:
            answer(.noContent)
        case .keepWaiting:
            poll.hasNews = false
            phase = .waiting(poll)
        }
    }

    /// Takes no more requests. A waiting fetch is answered empty, and a half-received send is dropped.
    func end() {
        keepsAlive = false
        if let poll {
            context.store.abandon(poll.queue, by: waiter)
            answer(.noContent)
        }
        phase = .closing
        upload = nil
        shortBody = []
        heads = HeadReader()
    }

    // MARK: Upgrading

    func makeRequestTheLast() {
        if tenure == .open { tenure = .lastRequest }
        keepsAlive = false
        noteNews()
    }

    /// Whatever it has not carried out is refused from now on.
    func seal() {
        makeRequestTheLast()
        tenure = .over
        upload = nil
    }

    // MARK: Output

    /// What to write next; empty when there is nothing. It starts with the same bytes until `didWrite` is called.
    func nextOutput() -> ArraySlice<UInt8> {
        outgoing?.drain(into: &output, upTo: Channel.recordSize)
        if outgoing?.isEmpty == true { outgoing = nil }
        return output[...]
    }

    func didWrite(_ count: Int) {
        guard count == output.count, outgoing == nil else { return output.removeFirst(count) }
        // An idle connection holds no buffer.
        output = []
        isSendingBlobs = false
    }

    private func refuseAndClose(_ refusal: Refusal) {
        keepsAlive = false
        upload = nil
        shortBody = []
        heads = HeadReader()
        refuse(refusal)
    }

    private func refuse(_ refusal: Refusal) {
        share?.refusals.add(1)
        answer(refusal.status, fields: refusal.field, text: refusal.text + "\n")
    }

    private func answer(_ status: Status, fields: String = "", text: String) {
        answer(
            status, fields: fields + "Content-Type: text/plain; charset=utf-8\r\nContent-Length: \(text.utf8.count)\r\n"
        )
        if !isHead { output += text.utf8 }
    }

    private func answer(_ status: Status, fields: String = "") {
        if port != .metrics { context.metrics.count(status) }
        output.reserveCapacity(128)
        output += status.line.utf8
        output += context.commonFields
        output += fields.utf8
        output += (keepsAlive ? "\r\n" : "Connection: close\r\n\r\n").utf8
        phase = keepsAlive ? .head : .closing
        hasAnswered = true
    }
}
