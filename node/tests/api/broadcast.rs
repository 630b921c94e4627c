use serde_json::json;

use crate::fixture::*;

#[tokio::test]
async fn a_node_that_lacks_no_payload_has_an_empty_broadcast() {
    let node = TestNode::ledger().await;
    node.commit(put("a", "b")).await;
    let status = node.get("/v1/consensus/rbc").await.ok();
    let lane = json!({"lane": 0, "dataspace": 0, "sessions": 0, "transactions": 0, "bytes": 0});
    assert_eq!(
        (&status["lanes"], &status["counters"]["payloads_coded"]),
        (&json!([lane]), &json!(0))
    );
    assert_eq!(
        node.get("/v1/consensus/rbc/sessions").await.ok(),
        json!({"sessions": [], "next": null})
    );
    for name in [
        "quorate_rbc_store_pressure",
        "quorate_rbc_backpressure_deferrals_total",
        "quorate_rbc_backlog_bytes",
        "quorate_rbc_lane_backlog_bytes{lane=\"0\",dataspace=\"0\"}",
        "quorate_rbc_dataspace_backlog_sessions{dataspace=\"0\"}",
    ] {
        assert_eq!(node.metric(name).await, 0.0);
    }
    node.stop().await;
}
