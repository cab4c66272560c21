//! The charts over time, drawn as SVG by `plotters`. The stylesheet replaces its colors.

use std::ops::Range;

use jiff::Timestamp;
use maud::{Markup, PreEscaped, html};
use plotters::prelude::*;

use super::{
    format::{format_compact, format_count, format_duration, format_time},
    search_links::SearchLinks,
};
use crate::{
    dashboard::reports::{overview::Overview, statistics::Statistics},
    time::{DAY, HOUR, MINUTE, from_micros},
};

const SIZE: (u32, u32) = (560, 220);
/// The width of one step, in the units of the horizontal axis.
const STEP: i64 = 100;
const MAX_TIME_LABELS: i64 = 7;
/// The height of a power of ten on the latency axis.
const DECADE: f64 = 1000.0;

// Placeholder colors, which `style.css` replaces by selectors on these values.
const TEXT: RGBColor = RGBColor(0, 0, 1);
const GRID: RGBColor = RGBColor(0, 0, 2);
const MAIN: RGBColor = RGBColor(0, 0, 3);
const REFUSED: RGBColor = RGBColor(0, 0, 4);
const FAILED: RGBColor = RGBColor(0, 0, 5);
const SECOND: RGBColor = RGBColor(0, 0, 6);

struct Series {
    label: &'static str,
    class: &'static str,
    color: RGBColor,
    value: fn(&Statistics) -> Option<i64>,
}

enum Kind {
    /// A stacked bar chart of counts.
    Bars,
    /// A line chart of durations, on a logarithmic axis.
    Lines,
}

pub fn render_calls(overview: &Overview) -> Markup {
    let count_others =
        |step: &Statistics| Some(step.totals.calls - step.totals.refusals - step.totals.errors);
    let series = [
        Series {
            label: "Refused",
            class: "refused",
            color: REFUSED,
            value: |step| Some(step.totals.refusals),
        },
        Series {
            label: "Errors",
            class: "failed",
            color: FAILED,
            value: |step| Some(step.totals.errors),
        },
        Series { label: "All others", class: "main", color: MAIN, value: count_others },
    ];
    render_figure(overview, Kind::Bars, &series)
}

pub fn render_latency(overview: &Overview) -> Markup {
    let series = [
        Series { label: "Median", class: "main", color: MAIN, value: |step| step.median_micros },
        Series {
            label: "95th percentile",
            class: "second",
            color: SECOND,
            value: |step| step.p95_micros,
        },
    ];
    render_figure(overview, Kind::Lines, &series)
}

fn render_figure(overview: &Overview, kind: Kind, all_series: &[Series]) -> Markup {
    let mut svg = String::new();
    let columns = draw_svg(&mut svg, overview, &kind, all_series).expect("drawing into a string");
    let format_value = if let Kind::Bars = kind { format_count } else { format_duration };
    let format_tooltip = |time, statistics| {
        let line = |series: &Series| {
            Some(format!("\n{}: {}", series.label, format_value((series.value)(statistics)?)))
        };
        format_time(time, "%F %R") + &all_series.iter().filter_map(line).collect::<String>()
    };
    let build_search_url = |since: Timestamp| {
        let until = from_micros(since.as_microsecond() + overview.period.step_micros);
        SearchLinks::default().with_time("since", since).with_time("until", until).to_url()
    };
    html! {
        svg.chart viewBox={ "0 0 " (SIZE.0) " " (SIZE.1) } {
            // The SVG contains only numbers and dates, so it needs no escaping.
            g aria-hidden="true" { (PreEscaped(svg)) }
            @for (step, column) in overview.steps.iter().zip(columns) {
                @if step.statistics.totals.calls > 0 {
                    a href=(build_search_url(step.time)) tabindex="-1" {
                        title { (format_tooltip(step.time, &step.statistics)) }
                        rect.column x=(column.start) width=(column.len()) height=(SIZE.1 - 24) {}
                    }
                }
            }
        }
        ul.legend { @for series in all_series { li.(series.class) { (series.label) } } }
    }
}

/// Returns the horizontal pixel range of each step.
fn draw_svg(
    svg: &mut String,
    overview: &Overview,
    kind: &Kind,
    all_series: &[Series],
) -> Result<Vec<Range<i32>>, Box<dyn std::error::Error>> {
    let Overview { steps, period, .. } = overview;
    let to_height = |micros: i64| ((micros.max(1) as f64).log10() * DECADE) as i64;
    let (ticks, label): (_, fn(&i64) -> String) = match kind {
        Kind::Bars => {
            let maximum = steps.iter().map(|step| step.statistics.totals.calls).max();
            (compute_ticks(maximum.unwrap_or(0)), |count| format_compact(*count))
        }
        Kind::Lines => {
            let values = all_series.iter().flat_map(|series| {
                steps.iter().filter_map(|step| (series.value)(&step.statistics))
            });
            let [low, high] = [values.clone().min(), values.max()]
                .map(|end| to_height(end.unwrap_or(1000)) / DECADE as i64);
            let ticks = (low..=high + 1).map(|power| power * DECADE as i64).collect();
            (ticks, |height| format_duration(10f64.powf(*height as f64 / DECADE).round() as i64))
        }
    };
    let times = period.to_range();
    let span = times.end - times.start;
    let spacings = [10 * MINUTE, 20 * MINUTE, 4 * HOUR, DAY, 5 * DAY];
    let spacing =
        spacings.into_iter().find(|size| span / size <= MAX_TIME_LABELS).unwrap_or(15 * DAY);
    let labelled = (0..).zip(steps).filter(|(_, step)| step.time.as_microsecond() % spacing == 0);
    let x_axis = (0..steps.len() as i64 * STEP)
        .with_key_points(labelled.map(|(index, _)| index * STEP + STEP / 2).collect());
    let y_axis = (ticks[0]..ticks[ticks.len() - 1]).with_key_points(ticks);

    let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
    let mut chart = ChartBuilder::on(&area)
        .margin_top(10)
        .margin_right(16)
        .x_label_area_size(24)
        .y_label_area_size(68)
        .build_cartesian_2d(x_axis, y_axis)?;
    let pattern = if spacing < DAY { "%R" } else { "%b %-d" };
    chart
        .configure_mesh()
        .disable_x_mesh()
        .bold_line_style(GRID)
        .light_line_style(TRANSPARENT)
        .axis_style(TRANSPARENT)
        .label_style(("sans-serif", 14).into_font().color(&TEXT))
        .x_label_formatter(&|x| {
            format_time(from_micros(times.start + x / STEP * period.step_micros), pattern)
        })
        .y_label_formatter(&label)
        .draw()?;

    let mut stacked = vec![0; steps.len()];
    for series in all_series {
        let points = (0..)
            .zip(steps)
            .filter_map(|(index, step)| Some((index, (series.value)(&step.statistics)?)));
        let points: Vec<(i64, i64)> = points.filter(|(_, value)| *value > 0).collect();
        if let Kind::Bars = kind {
            chart.draw_series(points.iter().map(|&(index, value)| {
                let top = &mut stacked[index as usize];
                *top += value;
                let corners = [
                    (index * STEP + STEP / 8, *top - value),
                    ((index + 1) * STEP - STEP / 8, *top),
                ];
                Rectangle::new(corners, series.color.filled())
            }))?;
            continue;
        }
        let to_coordinates =
            |&(index, micros): &(i64, i64)| (index * STEP + STEP / 2, to_height(micros));
        // The line is interrupted at each step without calls.
        for run in points.chunk_by(|left, right| left.0 + 1 == right.0) {
            let radius = if run.len() == 1 { 3 } else { 0 };
            let style = series.color.filled().stroke_width(2);
            chart.draw_series(
                LineSeries::new(run.iter().map(to_coordinates), style).point_size(radius),
            )?;
        }
    }
    let to_pixel = |index: usize| chart.backend_coord(&(index as i64 * STEP, 0)).0;
    let columns = (0..steps.len()).map(|index| to_pixel(index)..to_pixel(index + 1)).collect();
    area.present()?;
    Ok(columns)
}

/// Returns ticks from 0 to at least `maximum`, at most five round intervals apart.
fn compute_ticks(maximum: i64) -> Vec<i64> {
    let maximum = maximum.max(1).unsigned_abs();
    let mut sizes = (0..18).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
    let size = sizes.find(|size| maximum.div_ceil(*size) <= 5).unwrap_or(maximum);
    (0..=maximum.div_ceil(size)).map(|tick| (tick * size) as i64).collect()
}
