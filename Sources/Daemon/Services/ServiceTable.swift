/// Every service that the daemon runs, by its adapter.
enum ServiceTable {
    static var all: [any ServiceAdapter.Type] {
        [
            FileAdapter.self,
            SafeAdapter.self,
            SealingAdapter.self,
            WakeUpAdapter.self,
            ShortCodeAdapter.self,
            MoveAdapter.self,
        ]
    }
}
