//! Ledgers, invoices, loans and market data.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs};

pub fn run(bench: &Bench, d: &Inputs) {
    ledgers(bench, d);
    invoices(bench, d);
    markets(bench, d);
    loans(bench, d);
}

#[derive(Clone, Copy)]
enum Transaction {
    Deposit(u32),
    Withdrawal(u32),
    Interest { basis_points: u16 },
    Statement,
}

/// The closing balance, or the index of the transaction that cannot be booked.
#[inline(never)]
fn closing_balance(opening: u64, transactions: &[Transaction]) -> Result<u64, usize> {
    transactions.iter().enumerate().try_fold(opening, |balance, (index, transaction)| {
        let next = match *transaction {
            Transaction::Deposit(cents) => balance.checked_add(cents.into()),
            Transaction::Withdrawal(cents) => balance.checked_sub(cents.into()),
            Transaction::Interest { basis_points } => {
                balance.checked_mul(basis_points.into()).map(|it| balance + it / 10_000)
            }
            Transaction::Statement => Some(balance),
        };
        next.ok_or(index)
    })
}

#[inline(never)]
fn debit_and_credit_columns(amounts: &[i32]) -> (Vec<u32>, Vec<u32>) {
    amounts.iter().map(|&it| if it < 0 { (it.unsigned_abs(), 0) } else { (0, it as u32) }).unzip()
}

#[inline(never)]
fn quarterly_totals(years: &[[i64; 12]]) -> Vec<[i64; 4]> {
    let quarters = |months: &[i64; 12]| std::array::from_fn(|q| months[3 * q..][..3].iter().sum());
    years.iter().map(quarters).collect()
}

#[inline(never)]
fn leading_digit_counts(amounts: &[u32]) -> [u32; 10] {
    let mut counts = [0; 10];
    for &amount in amounts {
        let mut digit = amount;
        while digit >= 10 {
            digit /= 10;
        }
        counts[digit as usize] += 1;
    }
    counts
}

#[inline(never)]
fn convert_currency(cents: &[i64], rate_in_billionths: i64) -> Option<Vec<i64>> {
    let convert = |&amount: &i64| {
        i64::try_from(i128::from(amount) * i128::from(rate_in_billionths) / 1_000_000_000).ok()
    };
    cents.iter().map(convert).collect()
}

fn ledgers(bench: &Bench, d: &Inputs) {
    let transaction = |&n: &u32| match n % 10 {
        0..=3 => Transaction::Deposit(n >> 16),
        4..=7 => Transaction::Withdrawal(n >> 16),
        8 => Transaction::Interest { basis_points: (n >> 28) as u16 },
        _ => Transaction::Statement,
    };
    let transactions: Vec<_> = d.u32s[..1500].iter().map(transaction).collect();
    bench.read("closing_balance", || closing_balance(opaque(90_000_000), &transactions));
    bench.read("debit_and_credit_columns", || debit_and_credit_columns(&d.i32s[..1500]));
    let cents: Vec<i64> = d.i32s.iter().map(|&it| it.into()).collect();
    let years: Vec<[i64; 12]> = cents.windows(12).map(|it| it.try_into().unwrap()).collect();
    bench.read("quarterly_totals", || quarterly_totals(&years[..300]));
    let amounts: Vec<u32> = d.u32s[..600].iter().map(|n| n >> (8 + n % 16)).collect();
    bench.read("leading_digit_counts", || leading_digit_counts(&amounts));
    bench.read("convert_currency", || convert_currency(&cents[..400], opaque(1_087_345_000)));
}

#[inline(never)]
fn invoice_total(prices: &[u32], quantities: &[u16], discounts: &[u8]) -> u64 {
    let lines = prices.iter().zip(quantities).zip(discounts);
    lines
        .map(|((&price, &quantity), &percent)| {
            let gross = u64::from(price) * u64::from(quantity);
            gross - gross * u64::from(percent) / 100
        })
        .sum()
}

#[inline(never)]
fn income_taxes(incomes: &[u32]) -> Vec<u32> {
    const BANDS: [(u32, u32, u32); 3] =
        [(12_000, 50_000, 20), (50_000, 125_000, 40), (125_000, u32::MAX, 45)];
    let tax = |&income: &u32| {
        let mut tax = 0;
        for (from, to, percent) in BANDS {
            tax += income.min(to).saturating_sub(from) * percent / 100;
        }
        tax
    };
    incomes.iter().map(tax).collect()
}

#[inline(never)]
fn coins_needed(amounts: &[u16]) -> [u32; 8] {
    let mut counts = [0; 8];
    for &amount in amounts {
        let mut left = amount;
        for (count, coin) in counts.iter_mut().zip([200, 100, 50, 20, 10, 5, 2, 1]) {
            *count += u32::from(left / coin);
            left %= coin;
        }
    }
    counts
}

#[inline(never)]
fn share_out(total: u64, weights: &[u16]) -> Vec<u64> {
    let whole: u64 = weights.iter().map(|&it| u64::from(it)).sum();
    let mut shares: Vec<u64> = weights.iter().map(|&it| total * u64::from(it) / whole).collect();
    let left_over = total - shares.iter().sum::<u64>();
    for share in shares.iter_mut().take(left_over as usize) {
        *share += 1;
    }
    shares
}

#[inline(never)]
fn with_thousands_separators(numbers: &[String]) -> String {
    let mut out = String::new();
    for digits in numbers {
        for (i, digit) in digits.chars().enumerate() {
            if i > 0 && (digits.len() - i) % 3 == 0 {
                out.push(',');
            }
            out.push(digit);
        }
        out.push('\n');
    }
    out
}

fn invoices(bench: &Bench, d: &Inputs) {
    let prices: Vec<u32> = d.u32s.iter().map(|n| n % 200_000).collect();
    let discounts = d.choices(&[0, 0, 5, 10, 25]);
    bench.read("invoice_total", || invoice_total(&prices[..2000], &d.u16s, &discounts));
    bench.read("income_taxes", || income_taxes(&prices[..1200]));
    bench.read("coins_needed", || coins_needed(&d.u16s[..500]));
    bench.read("share_out", || share_out(opaque(123_456_789), &d.u16s[..600]));
    let numbers: Vec<String> = d.u32s[..150].iter().map(|n| (n >> (n % 20)).to_string()).collect();
    bench.read("with_thousands_separators", || with_thousands_separators(&numbers));
}

#[inline(never)]
fn worst_drawdown(prices: &[f64]) -> f64 {
    let (_, worst) = prices.iter().fold((f64::MIN, 0.0_f64), |(peak, worst), &price| {
        let peak = peak.max(price);
        (peak, worst.max((peak - price) / peak))
    });
    worst
}

#[inline(never)]
fn returns_in_basis_points(prices: &[f64]) -> Vec<i32> {
    prices.windows(2).map(|pair| ((pair[1] / pair[0] - 1.0) * 10_000.0).round() as i32).collect()
}

struct Trade {
    price: u32,
    size: u16,
}

/// The opening, highest, lowest and closing price of each period, and its volume.
#[inline(never)]
fn candles(trades: &[Trade], per_period: usize) -> Vec<([u32; 4], u64)> {
    let mut candles = Vec::new();
    for period in trades.chunks(per_period) {
        let (open, close) = (period[0].price, period[period.len() - 1].price);
        let (mut high, mut low, mut volume) = (open, open, 0);
        for trade in period {
            high = high.max(trade.price);
            low = low.min(trade.price);
            volume += u64::from(trade.size);
        }
        candles.push(([open, high, low, close], volume));
    }
    candles
}

#[inline(never)]
fn cost_to_fill(offers: &[Trade], mut wanted: u32) -> Option<u64> {
    let mut cost = 0;
    for offer in offers.iter().rev() {
        let taken = wanted.min(offer.size.into());
        cost += u64::from(taken) * u64::from(offer.price);
        wanted -= taken;
        if wanted == 0 {
            return Some(cost);
        }
    }
    None
}

#[inline(never)]
fn snap_to_tick(quotes: &mut [(f64, f64)], mids: &[f64], half_spread: f64, tick: f64) {
    for ((bid, ask), mid) in quotes.iter_mut().zip(mids) {
        *bid = ((mid - half_spread) / tick).floor() * tick;
        *ask = ((mid + half_spread) / tick).ceil() * tick;
    }
}

fn markets(bench: &Bench, d: &Inputs) {
    let prices: Vec<f64> = d.f64s.iter().map(|it| 100.0 + 8.0 * it).collect();
    bench.read("worst_drawdown", || worst_drawdown(&prices[..1500]));
    bench.read("returns_in_basis_points", || returns_in_basis_points(&prices[..800]));
    let trade = |(&n, &size): (&u32, &u16)| Trade { price: 9000 + n % 2000, size: size % 500 };
    let trades: Vec<Trade> = d.u32s.iter().zip(&d.u16s).map(trade).collect();
    bench.read("candles", || candles(&trades, opaque(45)));
    bench.read("cost_to_fill", || cost_to_fill(&trades, opaque(500_000)));
    let quotes = vec![(0.0, 0.0); 600];
    bench.write("snap_to_tick", quotes, |it| snap_to_tick(it, &prices, opaque(0.12), opaque(0.05)));
}

/// The interest and the principal in each payment.
#[inline(never)]
fn repayment_plan(loan: i64, monthly_rate: f64, payment: i64) -> Vec<(i64, i64)> {
    let plan = (0..360).scan(loan, |owed, _| {
        if *owed == 0 {
            return None;
        }
        let interest = (*owed as f64 * monthly_rate).round_ties_even() as i64;
        let principal = (payment - interest).min(*owed);
        *owed -= principal;
        Some((interest, principal))
    });
    plan.collect()
}

#[inline(never)]
fn present_values(cash_flows: &[f64], rates: [f64; 4]) -> [f64; 4] {
    rates.map(|rate| cash_flows.iter().rev().fold(0.0, |later, flow| flow + later / (1.0 + rate)))
}

#[inline(never)]
fn american_put(spot: f64, strike: f64, up: f64, discount: f64, steps: usize) -> f64 {
    let lowest = (0..steps).fold(spot, |price, _| price / up);
    let mut prices: Vec<f64> =
        std::iter::successors(Some(lowest), |it| Some(it * up * up)).take(steps + 1).collect();
    let mut values: Vec<f64> = prices.iter().map(|price| (strike - price).max(0.0)).collect();
    for step in (0..steps).rev() {
        for i in 0..=step {
            prices[i] *= up;
            let held = discount * 0.5 * (values[i] + values[i + 1]);
            values[i] = held.max(strike - prices[i]);
        }
    }
    values[0]
}

#[inline(never)]
fn overdue_by_age(debts: &[(Option<u16>, f32)], today: u16) -> [f64; 4] {
    let mut totals = [0.0; 4];
    for &(due, amount) in debts {
        let column = match due.and_then(|due| today.checked_sub(due)) {
            None | Some(0) => continue,
            Some(1..=30) => 0,
            Some(31..=60) => 1,
            Some(61..=90) => 2,
            Some(_) => 3,
        };
        totals[column] += f64::from(amount);
    }
    totals
}

#[inline(never)]
fn count_valid_ibans(accounts: &[String]) -> usize {
    let remainder = |account: &str| {
        let (country, number) = account.split_at(4);
        number.chars().chain(country.chars()).try_fold(0, |rest, c| {
            let value = c.to_digit(36)?;
            Some((rest * if value < 10 { 10 } else { 100 } + value) % 97)
        })
    };
    accounts.iter().filter(|account| remainder(account) == Some(1)).count()
}

fn loans(bench: &Bench, d: &Inputs) {
    let terms = (30_000_000, 0.004, 165_000);
    bench.read("repayment_plan", || {
        let (loan, rate, payment) = opaque(terms);
        repayment_plan(loan, rate, payment)
    });
    let rates = [0.001, 0.002, 0.004, 0.008];
    bench.read("present_values", || present_values(&d.f64s[..240], opaque(rates)));
    bench.read("american_put", || {
        let (spot, strike, up, discount, steps) = opaque((100.0, 104.0, 1.02, 0.9995, 80));
        american_put(spot, strike, up, discount, steps)
    });
    let debt = |(&n, &amount): (&u16, &f32)| ((n % 7 > 0).then_some(n % 180), 500.0 * amount.abs());
    let debts: Vec<_> = d.u16s[..1200].iter().zip(&d.f32s).map(debt).collect();
    bench.read("overdue_by_age", || overdue_by_age(&debts, opaque(150)));
    let account = |n: &u64| format!("GB{:02}WEST{:014}", n % 97 + 2, n >> 20);
    let mut accounts: Vec<String> = d.u64s[..60].iter().map(account).collect();
    accounts.push("GB82WEST12345698765432".into());
    bench.read("count_valid_ibans", || count_valid_ibans(&accounts));
}
