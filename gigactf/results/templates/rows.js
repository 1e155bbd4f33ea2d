// The table of report.html, for sorting across its pages. name="generator" content="gigactf"
// {{ seal }}
window.cohortRows = {{ rows|tojson }};
