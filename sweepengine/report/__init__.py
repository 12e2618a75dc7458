"""Figures and the HTML report. Matplotlib and Plotly are imported only when they are used."""
