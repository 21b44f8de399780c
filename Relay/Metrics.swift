import Synchronization

/// Totals for Prometheus. Nothing here tells one queue from another, nor clients apart but by the names of their tokens.
final class Metrics: Sendable {
    final class Count: Sendable {
        private let total = Atomic(0)
        var value: Int { total.load(ordering: .relaxed) }
        func add(_ amount: Int) { total.add(amount, ordering: .relaxed) }
        func set(_ value: Int) { total.store(value, ordering: .relaxed) }
    }

    let connections = Count()
    let blobsStored = Count()
    let blobsFetched = Count()
    /// Before the last upgrade. The store counts the others.
    let blobsExpiredEarlier = Count()
    private let answers = Status.allCases.map { (status: $0, count: Count()) }

    /// The counts that outlast an upgrade, with their numbers in a snapshot.
    var numberedCounts: [(number: UInt32, count: Count)] {
        [(1, blobsStored), (2, blobsFetched), (3, blobsExpiredEarlier)]
            + answers.map { (UInt32($0.status.rawValue), $0.count) }
    }

    func count(_ status: Status) {
        if let index = answers.indices.first(where: { answers[$0].status == status }) { answers[index].count.add(1) }
    }

    /// In the Prometheus text format.
    func report(on store: Store, desk: (any WakeDesk)?) -> String {
        let totals = store.totals
        var rows = [
            ("connections", "Open connections.", connections.value),
            ("waiting_fetches", "Fetches that wait for a blob.", totals.waiters),
            ("queues", "Queues that hold a blob.", totals.queues),
            ("guest_queues", "Queues that are open to guests.", totals.openQueues),
            ("blobs", "Blobs held.", totals.blobs),
            ("blob_bytes", "Size of the blobs held.", totals.bytes),
            ("memory_used_bytes", "Memory charged against the limit.", store.budget.used),
            ("memory_limit_bytes", "The value of --max-memory.", store.budget.limit),
            ("blobs_stored_total", "Blobs accepted.", blobsStored.value),
            ("blobs_fetched_total", "Blobs handed out.", blobsFetched.value),
            ("blobs_expired_total", "Blobs that nobody fetched in time.", blobsExpiredEarlier.value + totals.expired),
        ]
        if let desk { rows.append(("wake_ids", "Wake ids held.", desk.count)) }
        let answers = answers.filter { $0.status != .forbidden || desk is Subscriptions }
        return rows.map { heading($0, $1) + "dyad_relay_\($0) \($2)\n" }.joined()
            + heading("responses_total", "Answers on the relay's port, by status.")
            + answers.map { "dyad_relay_responses_total{status=\"\($0.rawValue)\"} \($1.value)\n" }.joined()
            + report(on: store.budget.shares.current)
    }

    private func report(on shares: [Share]) -> String {
        guard !shares.isEmpty else { return "" }
        let columns: [(name: String, help: String, value: (Share) -> Int?)] = [
            ("share_used_bytes", "Memory charged for the blobs that tokens with this name sent.", { $0.used }),
            ("share_limit_bytes", "The share that the token file gives this name.", { $0.limit }),
            ("share_blobs_stored_total", "Blobs accepted from this name.", { $0.blobsStored.value }),
            ("share_blobs_fetched_total", "Blobs handed out to this name.", { $0.blobsFetched.value }),
            ("share_refusals_total", "Requests of this name that were refused.", { $0.refusals.value }),
        ]
        var text = ""
        for column in columns {
            text += heading(column.name, column.help)
            for share in shares {
                guard let value = column.value(share) else { continue }
                text += "dyad_relay_\(column.name){name=\"\(share.name)\"} \(value)\n"
            }
        }
        return text
    }

    private func heading(_ name: String, _ help: String) -> String {
        "# HELP dyad_relay_\(name) \(help)\n# TYPE dyad_relay_\(name) "
            + (name.hasSuffix("_total") ? "counter\n" : "gauge\n")
    }
}
