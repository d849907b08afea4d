using System;
using System.Collections.Generic;
using System.Linq;
using Unity.MLAgents.Sensors;
using UnityEngine;

namespace MLAgentsTransfer
{
    /// <summary>
    /// Each adds what AddObservation would, and tells the trainer its name, so that a transfer finds the value wherever
    /// it has gone. Only a behaviour's first decision with a trainer does any more work than AddObservation.
    /// </summary>
    public static class NamedObservations
    {
        public static void Observe(this VectorSensor sensor, string name, float value)
        {
            Announcer.Current?.Listening(sensor)?.Name(name);
            sensor.AddObservation(value);
        }

        public static void Observe(this VectorSensor sensor, string name, bool value)
        {
            Announcer.Current?.Listening(sensor)?.Name(name);
            sensor.AddObservation(value);
        }

        public static void Observe(this VectorSensor sensor, string name, Vector2 value)
        {
            Announcer.Current?.Listening(sensor)?.Name(Components(name, "xy"));
            sensor.AddObservation(value);
        }

        public static void Observe(this VectorSensor sensor, string name, Vector3 value)
        {
            Announcer.Current?.Listening(sensor)?.Name(Components(name, "xyz"));
            sensor.AddObservation(value);
        }

        public static void Observe(this VectorSensor sensor, string name, Quaternion value)
        {
            Announcer.Current?.Listening(sensor)?.Name(Components(name, "xyzw"));
            sensor.AddObservation(value);
        }

        /// <summary>Each value is known by its index in the list.</summary>
        public static void Observe(this VectorSensor sensor, string name, IList<float> values)
        {
            Announcer.Current?.Listening(sensor)?.Name(Numbered(name, values.Count));
            sensor.AddObservation(values);
        }

        /// <summary>Adds a flag for each member of the enum, which is known by that member's name.</summary>
        public static void ObserveOneHot<T>(this VectorSensor sensor, string name, T value) where T : Enum
        {
            Announcer.Current?.Listening(sensor)?.Name(Members<T>.Named(name));
            sensor.AddOneHotObservation(Array.IndexOf(Members<T>.All, value), Members<T>.All.Length);
        }

        internal static string[] Numbered(string name, int count) =>
            Enumerable.Range(0, count).Select(index => $"{name}[{index}]").ToArray();

        static string[] Components(string name, string axes) => axes.Select(axis => $"{name}.{axis}").ToArray();

        static class Members<T>
        {
            public static readonly T[] All = (T[])Enum.GetValues(typeof(T));

            public static string[] Named(string name) => All.Select(member => $"{name} {member}").ToArray();
        }
    }
}
