import Net

/// Every way in which the relay says no. The text is fixed, so it can never echo a queue or a token.
enum Refusal: Error, Equatable {
    case malformedRequest, badQueue, badWait, badBatch
    case unauthorized
    case noSuchRoute
    case needsPost, needsGet
    case blobTooLarge, bodyTooLarge
    case tooFast, queueFull, queueCrowdsOthers
    case headTooLarge
    case relayFull, shareFull, upgrading
    case badOperation, tooLargeForOpenQueue, openQueueFull, tooManyOpenQueues
    case badWakeID, tooManyWakeIDs, badEndpoint, unlistedServer, wakeTableFull

    init(_ error: HTTPError) { self = error == .headTooLarge ? .headTooLarge : .malformedRequest }

    var status: Status {
        switch self {
        case .malformedRequest, .badQueue, .badWait, .badBatch, .badOperation, .badWakeID, .badEndpoint: .badRequest
        case .unlistedServer: .forbidden
        case .unauthorized: .unauthorized
        case .noSuchRoute: .notFound
        case .needsPost, .needsGet: .methodNotAllowed
        case .blobTooLarge, .bodyTooLarge, .tooLargeForOpenQueue, .tooManyWakeIDs: .contentTooLarge
        case .tooFast, .queueFull, .queueCrowdsOthers, .openQueueFull: .tooManyRequests
        case .headTooLarge: .headersTooLarge
        case .relayFull, .shareFull, .upgrading, .tooManyOpenQueues, .wakeTableFull: .unavailable
        }
    }

    var text: String {
        switch self {
        case .malformedRequest: "malformed request: send HTTP/1.1 with one Content-Length or a chunked body"
        case .badQueue: "no queue named: send one Dyad-Queue header of 64 hex digits"
        case .badWait: "bad wait: give a whole number of seconds"
        case .badBatch: "malformed batch: send one or more non-empty blobs, each behind its four-byte length"
        case .unauthorized: "token missing or wrong: ask the relay's operator for one"
        case .noSuchRoute: "no such route: check the relay's address, and that a proxy strips its prefix"
        case .needsPost: "wrong method: use POST"
        case .needsGet: "wrong method: use GET"
        case .blobTooLarge: "a blob is over 256 KiB: send smaller ones"
        case .bodyTooLarge: "the body is over 4 MiB: split the batch"
        case .tooFast: "too many requests on this queue: slow down"
        case .queueFull: "a queue holds at most 16 MiB and 4096 blobs: wait until it is fetched"
        case .queueCrowdsOthers: "memory is short, and this queue holds over 1 MiB: wait until it is fetched"
        case .headTooLarge: "the headers are over 16 KiB: send fewer"
        case .relayFull: "the relay is full: try again later"
        case .shareFull: "this token's share of the relay is full: try again later, or ask the relay's operator"
        case .upgrading: "the relay is being upgraded: try again on a new connection"
        case .badOperation: "no operation named: add ?may=send or ?may=fetch"
        case .tooLargeForOpenQueue: "a queue that is open to guests takes at most 16 KiB and 64 blobs: send less"
        case .openQueueFull:
            "a queue that is open to guests holds at most 16 KiB and 64 blobs: wait until it is fetched"
        case .tooManyOpenQueues: "too many queues are open to guests: try again later, as each closes after 15 minutes"
        case .badWakeID: "bad wake id: send 64 hex digits in Dyad-Wake, or 32 bytes for each in a body"
        case .tooManyWakeIDs: "the body is over 256 wake ids: send fewer"
        case .badEndpoint: "no endpoint named: send one Dyad-Endpoint header with a push address"
        case .unlistedServer: "that push server is not listed: ask the waker's operator"
        case .wakeTableFull: "there is no room for more wake-ups: try again later"
        }
    }

    /// The header line that the status calls for, if any.
    var field: String {
        switch self {
        case .unauthorized: "WWW-Authenticate: Bearer\r\n"
        case .needsPost: "Allow: POST\r\n"
        case .needsGet: "Allow: GET, HEAD\r\n"
        case .tooFast, .queueFull, .openQueueFull, .upgrading: "Retry-After: 1\r\n"
        // A reader that is there empties the queue within a round trip, and a whole second would throttle its sender.
        case .queueCrowdsOthers: "Retry-After: 0\r\n"
        case .relayFull, .shareFull, .tooManyOpenQueues, .wakeTableFull: "Retry-After: 5\r\n"
        default: ""
        }
    }
}

enum Status: Int, CaseIterable {
    case ok = 200
    case noContent = 204
    case badRequest = 400
    case unauthorized = 401
    case forbidden = 403
    case notFound = 404
    case methodNotAllowed = 405
    case contentTooLarge = 413
    case tooManyRequests = 429
    case headersTooLarge = 431
    case unavailable = 503

    var line: String {
        switch self {
        case .ok: "HTTP/1.1 200 OK\r\n"
        case .noContent: "HTTP/1.1 204 No Content\r\n"
        case .badRequest: "HTTP/1.1 400 Bad Request\r\n"
        case .unauthorized: "HTTP/1.1 401 Unauthorized\r\n"
        case .forbidden: "HTTP/1.1 403 Forbidden\r\n"
        case .notFound: "HTTP/1.1 404 Not Found\r\n"
        case .methodNotAllowed: "HTTP/1.1 405 Method Not Allowed\r\n"
        case .contentTooLarge: "HTTP/1.1 413 Content Too Large\r\n"
        case .tooManyRequests: "HTTP/1.1 429 Too Many Requests\r\n"
        case .headersTooLarge: "HTTP/1.1 431 Request Header Fields Too Large\r\n"
        case .unavailable: "HTTP/1.1 503 Service Unavailable\r\n"
        }
    }
}
