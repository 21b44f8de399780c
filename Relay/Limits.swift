import Basics
import Net

/// The bounds that no flag changes. Those on blobs, batches and heads are `Batch`'s and `HTTPHead`'s.
enum Limits {
    /// What one queue may hold, so that one absent reader cannot take the whole relay.
    static let queueBytes = 16 << 20
    static let queueBlobs = 4096
    /// A queue that holds more takes no send while the relay, or the sender's share, is over half full. So what waits for
    /// absent readers leaves room for those who are fetching.
    static let crowdedQueueBytes = 1 << 20
    /// In seconds. Under the minute after which proxies commonly cut a silent connection.
    static let longestWait = 55
    /// An idle connection is kept this many times `--client-timeout`.
    static let idleFactor = 6
    /// In a shortage, how long a client has to say anything, and from then to send its first request's head.
    static let silenceGrace = Duration.seconds(2)
    static let handshakeGrace = Duration.seconds(5)
    /// How long answers already begun may take after SIGTERM.
    static let shutdownGrace = Duration.seconds(2)
    /// How long an upgrade waits for requests that have begun. New clients wait meanwhile.
    static let drainGrace = Duration.seconds(1)
    /// Processes that upgrades have left: the first one, and those that still finish an answer.
    static let elders = 16
    /// For each certificate, key or token file.
    static let fileSize = 1 << 20
    /// For the value of a flag. No path is longer.
    static let optionSize = 4096
    /// Every request is compared with every token.
    static let tokens = 4096
    /// Names of tokens, over all reloads. A blob has 15 bits for the number of one.
    static let shares = 32767
    /// Room for one blob of the largest size.
    static let leastShare = 512 << 10
    /// How long a queue stays open to guests, which is the longest life of a short code.
    static let grantLife = Duration.minutes(15)
    /// What a queue may hold while it is open to guests. Each blob has an overhead, so their number is bounded too.
    static let openQueueBytes = 16 << 10
    static let openQueueBlobs = 64
    /// The largest batch that an open queue could take.
    static let guestBody = openQueueBytes + openQueueBlobs * Batch.prefixSize
    /// Queues that are open to guests at once. A short code takes two.
    static let openQueues = 16384
    static let openQueuesOfOneName = 1024
    /// Wake-ups that wait to be passed on: to the waker, or to one push server.
    static let wakeBacklog = 4096
}
