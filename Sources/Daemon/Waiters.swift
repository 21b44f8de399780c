import API
import Basics
import Pair

/// Clients that are waiting for something to happen.
struct Waiters {
    /// By name. The pairing code is revoked if the client leaves.
    var invitations: [String: Client] = [:]
    var joins: [(name: String, call: TypedCall<RPC.Join>)] = []
    var readers: [TypedCall<RPC.Receive>] = []
    var senders: [MessageID: WaitingSender] = [:]
    var pings: [UInt64: (call: TypedCall<RPC.Ping>, sent: Instant)] = [:]
    var lastPing: UInt64 = 0
}
