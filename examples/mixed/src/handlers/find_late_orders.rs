//! Joins the shop's orders with the carrier's tracking, by calling the spec's other tools.

use serde::Deserialize;

use crate::inputs::find_late_orders::{Input, Service};
use crate::runtime::handler::{Context, Reply, Result, json};

#[derive(Deserialize)]
struct Order {
    id: i64,
    parcel: String,
}

#[derive(Deserialize)]
struct Parcel {
    status: String,
    days_in_transit: u32,
}

pub async fn run(input: Input, context: Context) -> Result<Reply> {
    let promised_days = match input.service {
        Service::Standard => 5,
        Service::Express => 2,
    };
    let orders = context.call("list_orders", json!({"customer": input.customer})).await?;
    let mut late_orders = Vec::new();
    for order in Vec::<Order>::deserialize(orders)? {
        let parcel = context.call("track_parcel", json!({"id": order.parcel})).await?;
        let Parcel { status, days_in_transit } = Parcel::deserialize(parcel)?;
        if status != "delivered" && days_in_transit > promised_days {
            late_orders
                .push(json!({"order": order.id, "days_late": days_in_transit - promised_days}));
        }
    }
    Reply::json(&json!({"late": late_orders}))
}
